// The counter registers: their width, their privilege filters, and reading them with RDPMC.
#include "fixtures/machine/fields.h"
#include "fixtures/measure/open.h"
#include "fixtures/measure/undisturbed.h"
#include "fixtures/perf/user_page.h"
#include "suites/common/needs.h"
#include "suites/perfmon/counter_set.h"
#include "suites/perfmon/live_oracles.h"

namespace pmuvet::perfmon {
namespace {

constexpr std::uint64_t kPasses = 2000;

// The kernel writes a period of 2^31 or more in one piece only with full-width writes.
constexpr unsigned kHighestPlainBit = 30;

// A counter starts at minus its period. From -(2^bit + n), the nth event carries up into `bit`.
void StartBelowCarry(const perf::Event& event, unsigned bit, std::uint64_t events) {
  event.SetPeriod((std::uint64_t{1} << bit) + events);
}

CounterSet PresettableCounters(const Context& check) {
  return {AttrOf(check, kInstructions).Sample(1 << kHighestPlainBit), kInstructions.name};
}

PMUVET_CHECK(.id = "perfmon.width.carry",
             .rule =
                 "The kernel reports the counter width that CPUID gives, and every counter "
                 "carries correctly through its upper bits.",
             .source = "Intel SDM vol. 3B, full-width writes to performance counter registers",
             .remedy =
                 "Long counts will be wrong. In a guest, check the width that the hypervisor "
                 "advertises.",
             .kind = Kind::kLive,
             .after = {"perfmon.count.every_counter", "perfmon.filter.user_only"},
             .caught = {RigFault("counter-short-width")}) {
  const auto width = static_cast<unsigned>(Known(Read(check.cpu(), "perfmon.general_width"_field)));
  const std::vector<bool> sound = SoundCounters(check);
  const CounterSet set = PresettableCounters(check);
  const std::uint64_t instructions = kPasses * PlainLoop().instructions;
  Tallies counts;
  for (const unsigned bit : {kHighestPlainBit, std::clamp(width, 32U, 64U) - 2}) {
    for (const perf::Event& event : set.group().events()) {
      StartBelowCarry(event, bit, instructions / 2);
    }
    const Tallies more = OfSound(sound, set.Count([] { PlainLoop().run(kPasses); },
                                                  static_cast<std::int64_t>(instructions)));
    counts.insert(counts.end(), more.begin(), more.end());
  }
  const perf::Ring page = OpenOrFail(perf::Ring::Map(set.group().leader(), 0), "instructions");
  check.Record("width", page.page().pmc_width);
  if (check.ExpectEq("pmc_width", width, page.page().pmc_width, Layer::kKernel)) {
    check.Report(JudgeCarries(counts, width));
  }
}

PMUVET_CHECK(.id = "perfmon.width.long_count",
             .rule = "Every counter follows a known loop past 2^32 instructions.",
             .source = "Linux arch/x86/events/core.c:x86_perf_event_update",
             .remedy = "Check whether firmware, a power state or a hypervisor resets the counters.",
             .kind = Kind::kLive, .needs = {needs::LongRun()}, .after = {"perfmon.width.carry"},
             .deadline = std::chrono::hours(1)) {
  constexpr std::int64_t kInstructionsToRun = (1LL << 32) + (1LL << 24);
  const CountedLoop loop = PlainLoop();
  const std::uint64_t passes = kInstructionsToRun / loop.instructions;
  const std::vector<bool> sound = SoundCounters(check);
  const CounterSet set(AttrOf(check, kInstructions), kInstructions.name);
  const Tallies counts = OfSound(
      sound,
      set.Count([&] { loop.run(passes); }, static_cast<std::int64_t>(passes * loop.instructions)));
  check.Record("worst_error", WorstError(counts));
  check.Report(JudgeLoopCounts(
      counts, Times(check.tolerance("perfmon.long_count_error"), kInstructionsToRun)));
}

PMUVET_CHECK(.id = "perfmon.rdpmc.matches_read",
             .rule =
                 "RDPMC in user mode gives, for every counter, a count between those of a "
                 "read() before it and one after it.",
             .source = "Linux include/uapi/linux/perf_event.h:perf_event_mmap_page",
             .remedy =
                 "Have programs use read() on this machine; in a guest, check how the "
                 "hypervisor handles RDPMC.",
             .kind = Kind::kLive, .after = {"perfmon.width.carry"},
             .caught = {RigFault("rdpmc-wrong-counter")}) {
  const std::vector<bool> sound = SoundCounters(check);
  const CounterSet set = PresettableCounters(check);
  std::vector<perf::Ring> pages;
  for (const perf::Event& event : set.group().events()) {
    // Each register holds a value of its own, so reading the wrong one shows.
    StartBelowCarry(event, kHighestPlainBit, (pages.size() + 1) << 24);
    pages.push_back(OpenOrFail(perf::Ring::Map(event, 0), "instructions"));
  }
  if (!perf::ReadUserPage(pages.front().page()).can_rdpmc) {
    const std::string setting = check.core_pmu().Read("rdpmc").value_or("0");
    if (setting == "0") Skip("RDPMC is switched off in the PMU's rdpmc file");
    throw Fatal({"cap_user_rdpmc", "1", "0", Layer::kKernel, "the rdpmc file holds " + setting});
  }

  const CountedLoop loop = PlainLoop();
  std::vector<std::optional<std::uint64_t>> direct(set.size());
  perf::Reading before;
  const perf::Reading after = RequireUndisturbed(perf::Count(set.group(), [&] {
                                before = set.group().Read();
                                loop.run(kPasses);
                                for (std::size_t i = 0; i < set.size(); ++i) {
                                  direct[i] = perf::ReadUserPage(pages[i].page()).Count();
                                }
                                loop.run(kPasses);
                              })).reading;
  std::vector<BracketedRead> reads;
  for (std::size_t i = 0; i < set.size(); ++i) {
    if (!direct[i]) {
      throw Fatal({"RDPMC index of a running event", "a counter", "none", Layer::kKernel});
    }
    reads.push_back(
        {set.counter(i), check.cpu().number, before.count(i), *direct[i], after.count(i)});
  }
  check.Record("counters", reads.size());
  check.Report(JudgeRdpmc(OfSound(sound, reads), kPasses * loop.instructions));
}

constexpr LoopLengths kSystemCalls{10, 110};
constexpr const char* kFilterSource =
    "Intel SDM vol. 3B, the USR and OS flags of IA32_PERFEVTSELx and IA32_FIXED_CTR_CTRL";

// Every exact count relies on this filter, so it comes first.
PMUVET_CHECK(.id = "perfmon.filter.user_only",
             .rule = "A counter set to user mode counts none of the kernel's work on system calls.",
             .source = kFilterSource,
             .remedy =
                 "Unprivileged programs can watch the kernel: raise perf_event_paranoid until "
                 "the firmware or hypervisor is fixed.",
             .kind = Kind::kLive, .caught = {RigFault("counts-excluded-kernel")}) {
  const CounterSet set(AttrOf(check, kInstructions), "user instructions");
  const Tallies counts = OfWorkingCounters(
      set.CountDifference(SyscallLoop(), SyscallLoop().instructions, kSystemCalls),
      set.CountDifference(PlainLoop(), PlainLoop().instructions));
  if (counts.empty()) Skip("no counter follows a plain loop; see perfmon.count.instructions");
  const auto calls = static_cast<double>(kSystemCalls.difference());
  check.Record("worst_error_per_call", static_cast<double>(WorstError(counts)) / calls);
  check.Report(JudgeUserCounts(counts, Times(check.tolerance("perfmon.syscall_error"), calls)));
}

PMUVET_CHECK(.id = "perfmon.filter.kernel_only",
             .rule = "A counter set to kernel mode counts system calls, and no user-mode loop.",
             .source = kFilterSource,
             .remedy =
                 "Kernel profiles will be wrong; in a guest, check that the hypervisor passes "
                 "both flags on.",
             .kind = Kind::kLive, .needs = {needs::KernelCounting()},
             .after = {"perfmon.width.carry"}, .caught = {RigFault("counts-excluded-user")}) {
  const std::vector<bool> sound = SoundCounters(check);
  const CounterSet set(AttrOf(check, kInstructions).KernelOnly(), "kernel instructions");
  const Tallies over_calls = OfSound(sound, set.CountDifference(SyscallLoop(), 0, kSystemCalls));
  const Tallies over_loop = OfSound(sound, set.CountDifference(PlainLoop(), 0));
  check.Record("instructions_per_call", over_calls.front().observed / kSystemCalls.difference());
  check.Record("worst_leak", WorstError(over_loop));
  check.Report(JudgeKernelCounts(
      over_calls, kSystemCalls.difference(), over_loop,
      LoopLengths().difference() * static_cast<std::int64_t>(PlainLoop().instructions),
      check.tolerance("perfmon.user_leak")));
}

}  // namespace
}  // namespace pmuvet::perfmon
