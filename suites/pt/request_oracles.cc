#include "suites/pt/request_oracles.h"

#include <fmt/core.h>

#include <bit>
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <set>

#include "fixtures/perf/attr.h"
#include "fixtures/support/text.h"

namespace pmuvet::pt {
namespace {

void Hold(const std::string& request, int expected, int observed, Findings& findings) {
  if (expected == observed) return;
  findings.push_back({request, ErrnoName(expected), ErrnoName(observed), Layer::kKernel});
}

int ErrnoFor(const Offer& offer, std::uint64_t config) {
  return Accepts(offer, config) ? 0 : EINVAL;
}

void HoldPair(Rival first, Rival second, int expected, const OpenPair& open, Findings& findings) {
  Hold(fmt::format("{} while {} is open", Name(second), Name(first)), expected, open(first, second),
       findings);
}

sigjmp_buf before_instruction;

bool RaisesSigill(const std::function<void()>& instruction) {
  if (sigsetjmp(before_instruction, 1) != 0) return true;
  sigset_t sigill;
  sigemptyset(&sigill);
  sigaddset(&sigill, SIGILL);
  sigprocmask(SIG_UNBLOCK, &sigill, nullptr);
  instruction();
  return false;
}

}  // namespace

std::string Name(Rival rival) {
  constexpr const char* kNames[] = {"a thread's trace", "a CPU's trace", "another CPU's trace",
                                    "a branch stack", "a BTS event"};
  return kNames[static_cast<int>(rival)];
}

Findings JudgeConfigBits(const Offer& offer, const OpenConfig& open) {
  std::set<std::uint64_t> configs{0, kPtw | kFupOnPtw};
  for (unsigned position = 0; position < 64; ++position) {
    const std::uint64_t bit = std::uint64_t{1} << position;
    if ((bit & offer.newer_bits) == 0) configs.insert({bit, bit | kPt | kBranch});
  }
  Findings findings;
  for (const std::uint64_t config : configs) {
    Hold("config " + Hex(config), ErrnoFor(offer, config), open(config), findings);
  }
  return findings;
}

Findings JudgePeriodValues(const Offer& offer, const OpenConfig& open) {
  constexpr struct {
    Period period;
    std::uint64_t enable;
    const char* prefix;
  } kFields[] = {{kMtcPeriod, 0, ""},
                 {kMtcPeriod, kMtc, "mtc,"},
                 {kCycThresh, 0, ""},
                 {kCycThresh, kCyc, "cyc,"},
                 {kPsbPeriod, 0, ""}};
  Findings findings;
  for (const auto& [period, enable, prefix] : kFields) {
    for (unsigned value = 0; value < Period::kValues; ++value) {
      const std::uint64_t config = enable | period.Set(value);
      Hold(fmt::format("{}{}={}", prefix, period.name, value), ErrnoFor(offer, config),
           open(config), findings);
    }
  }
  return findings;
}

Findings JudgePrivileges(int paranoid, const std::function<int(Reach)>& open) {
  Findings findings;
  Hold("an unprivileged trace of its own user code", 0, open(Reach::kOwnUserCode), findings);
  // A security module may refuse what the sysctl allows, so only the refusals are demanded.
  if (paranoid >= 2) {
    Hold("an unprivileged trace of the kernel", EACCES, open(Reach::kOwnKernelCode), findings);
  }
  if (paranoid >= 1) {
    Hold("an unprivileged trace of a whole CPU", EACCES, open(Reach::kWholeCpu), findings);
  }
  return findings;
}

Findings JudgeTraceExclusion(bool has_other_cpu, const OpenPair& open) {
  Findings findings;
  for (const Rival first : {Rival::kThreadTrace, Rival::kCpuTrace}) {
    for (const Rival second : {Rival::kThreadTrace, Rival::kCpuTrace}) {
      HoldPair(first, second, EBUSY, open, findings);
    }
  }
  if (has_other_cpu) HoldPair(Rival::kCpuTrace, Rival::kOtherCpuTrace, 0, open, findings);
  return findings;
}

Findings JudgeRelease(const std::function<int()>& open) {
  Findings findings;
  Hold("a thread's trace while it has one for another CPU", 0, open(), findings);
  if (findings.empty()) Hold("a thread's trace after the same was closed", 0, open(), findings);
  return findings;
}

Findings JudgeLbrExclusion(bool may_coexist, const OpenPair& open, Rival rival) {
  Findings findings;
  HoldPair(Rival::kThreadTrace, rival, may_coexist ? 0 : EBUSY, open, findings);
  HoldPair(rival, Rival::kThreadTrace, may_coexist ? 0 : EBUSY, open, findings);
  return findings;
}

Findings JudgeBtsAgainstLbr(const OpenPair& open) {
  Findings findings;
  HoldPair(Rival::kBts, Rival::kBranchStack, EBUSY, open, findings);
  HoldPair(Rival::kBranchStack, Rival::kBts, EBUSY, open, findings);
  return findings;
}

Findings JudgeAuxMappings(const std::function<int(const AuxRequest&)>& map) {
  Findings findings;
  const auto hold = [&](const std::string& what, const AuxRequest& request, int expected) {
    Hold("an AUX buffer " + what, expected, map(request), findings);
  };
  hold("of 4 pages", {}, 0);
  hold("of 1 page that is read-only", {.declared_size = 1, .writable = false}, 0);
  // Linux 5.10 splits a writable buffer in two halves, so it refuses one page.
  if (const int error = map({.declared_size = 1}); error != EINVAL) {
    Hold("an AUX buffer of 1 page", 0, error, findings);
  }
  hold("that is read-only", {.writable = false}, 0);
  hold("well after the ring", {.declared_offset = 64}, 0);
  hold("before the ring is mapped", {.ring_mapped = false}, EINVAL);
  hold("of 3 pages", {.declared_size = 3}, EINVAL);
  hold("that overlaps the ring", {.declared_offset = 1}, EINVAL);
  hold("away from aux_offset", {.offset = 3}, EINVAL);
  hold("smaller than aux_size", {.size = 2}, EINVAL);
  return findings;
}

std::size_t PagesBeyondAllowance(std::size_t mlock_kb, std::size_t cpus, std::size_t page_bytes) {
  return std::bit_ceil(mlock_kb * 1024 / page_bytes * cpus + 1);
}

Findings JudgeMemlock(std::size_t pages, const std::function<int(const AuxRequest&)>& map) {
  Findings findings;
  Hold("an AUX buffer beyond the limit on locked memory", EPERM, map({.declared_size = pages}),
       findings);
  return findings;
}

Findings JudgeAuxMembers(const std::function<int(const MemberRequest&)>& open) {
  Findings findings;
  const auto hold = [&](const std::string& what, const MemberRequest& request, int expected) {
    Hold(what, expected, open(request), findings);
  };
  using enum MemberRequest::Leader;
  hold("aux_sample_size under a trace", {.samples_aux = true}, 0);
  hold("aux_sample_size with no leader", {.leader = kNone, .samples_aux = true}, EINVAL);
  hold("aux_sample_size under a software event", {.leader = kSoftware, .samples_aux = true},
       EINVAL);
  hold("aux_output on a software event", {.writes_aux = true}, EOPNOTSUPP);
  // A kernel without aux_action gives EINVAL for these as well.
  hold("aux_pause with no leader", {.leader = kNone, .aux_action = perf::kAuxPause}, EINVAL);
  hold("aux_pause with aux_resume", {.aux_action = perf::kAuxPause | perf::kAuxResume}, EINVAL);
  return findings;
}

Findings JudgeUndefined(const std::string& what, const std::function<void()>& instruction) {
  const auto before =
      std::signal(SIGILL, [](int /*signal*/) { siglongjmp(before_instruction, 1); });
  const bool raised = RaisesSigill(instruction);
  std::signal(SIGILL, before);
  if (raised) return {};
  return {{what, "SIGILL", "it ran", Layer::kSilicon}};
}

Findings JudgeFilterTexts(unsigned ranges, bool may_open_cpu, const SetFilter& set) {
  Findings findings;
  // With no range, the kernel takes the request for a tracepoint's filter, and refuses that.
  const auto hold = [&](const std::string& what, const std::string& filter, int expected,
                        bool whole_cpu = false) {
    Hold(what, ranges == 0 ? EINVAL : expected, set(filter, whole_cpu), findings);
  };
  const std::string range = "0x1000/0x10@/proc/self/exe";
  std::vector<std::string> filters;
  for (unsigned count = 1; count <= ranges + 1; ++count) {
    filters.push_back((count % 2 == 0 ? "stop " : "filter ") + range);
    hold(fmt::format("{} of {} address ranges", count, ranges), Join(filters, ","),
         count <= ranges ? 0 : EOPNOTSUPP);
  }
  hold("a start filter", "start " + range, EOPNOTSUPP);
  hold("a stop filter with no size", "stop 0x1000@/proc/self/exe", EOPNOTSUPP);
  hold("a range filter with no size", "filter 0x1000@/proc/self/exe", EINVAL);
  hold("a filter with an unknown action", "tracestop " + range, EINVAL);
  hold("a filter on a folder", "filter 0x1000/0x10@/proc", EINVAL);
  hold("a filter on a missing file", "filter 0x1000/0x10@/proc/self/no-such-file", ENOENT);
  if (may_open_cpu) hold("a file's filter on a whole CPU", "filter " + range, EOPNOTSUPP, true);
  return findings;
}

}  // namespace pmuvet::pt
