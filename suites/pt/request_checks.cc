// What the kernel and the CPU grant and refuse. Nothing is traced here.
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>

#include "fixtures/machine/fields.h"
#include "fixtures/machine/identity.h"
#include "fixtures/measure/open.h"
#include "fixtures/support/text.h"
#include "suites/common/driver_facts.h"
#include "suites/common/needs.h"
#include "suites/pt/request_oracles.h"
#include "suites/pt/tracer.h"

namespace pmuvet::pt {
namespace {

perf::Event OpenPlainTrace(const Context& check) {
  return OpenOrFail(perf::Event::Open(TraceEvent(check, 0)), "a trace");
}

// Another tracer's EBUSY, or a security module's refusal, says nothing about the request.
int Answer(int error, const char* call) {
  if (error == EBUSY || error == EACCES || error == EPERM || error == ENOMEM) {
    Refused("a trace", {error, call});
  }
  return error;
}

OpenConfig ConfigOpener(const Context& check) {
  return [&check](std::uint64_t config) {
    return Answer(perf::OpenError(TraceEvent(check, config)), "perf_event_open");
  };
}

PMUVET_CHECK(.id = "pt.config.bits",
             .rule = "Each config bit is accepted exactly when the capabilities allow it.",
             .source = "arch/x86/events/intel/pt.c:pt_event_valid", .remedy = kDriverRemedy,
             .kind = Kind::kLive, .scope = Scope::kMachine, .needs = {needs::Pt()},
             .after = {"pt.sysfs.caps", "pt.sysfs.formats"}) {
  check.Report(JudgeConfigBits(OfferOf(check), ConfigOpener(check)));
}

PMUVET_CHECK(.id = "pt.config.periods",
             .rule =
                 "Each MTC period, PSB period and cycle threshold is accepted exactly when it is "
                 "enumerated.",
             .source = "arch/x86/events/intel/pt.c:pt_event_valid", .remedy = kDriverRemedy,
             .kind = Kind::kLive, .scope = Scope::kMachine, .needs = {needs::Pt()},
             .after = {"pt.config.bits"}) {
  check.Report(JudgePeriodValues(OfferOf(check), ConfigOpener(check)));
}

// Sets the thread's effective capabilities aside while it lives.
class WithoutCapabilities {
 public:
  WithoutCapabilities() {
    if (syscall(SYS_capget, &header_, held_.data()) != 0) Block("capget is refused");
    auto none = held_;
    for (auto& word : none) word.effective = 0;
    if (syscall(SYS_capset, &header_, none.data()) != 0) Block("capset is refused");
  }
  WithoutCapabilities(const WithoutCapabilities&) = delete;
  WithoutCapabilities& operator=(const WithoutCapabilities&) = delete;
  ~WithoutCapabilities() { syscall(SYS_capset, &header_, held_.data()); }

 private:
  __user_cap_header_struct header_{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> held_{};
};

int Paranoia(const Context& check) {
  return std::stoi(Known(check.system().files.Read("/proc/sys/kernel/perf_event_paranoid")));
}

PMUVET_CHECK(.id = "pt.access.unprivileged",
             .rule =
                 "Without capabilities, a thread may trace its own user code, and no more than "
                 "perf_event_paranoid allows.",
             .source = "Documentation/admin-guide/perf-security.rst", .remedy = kDriverRemedy,
             .kind = Kind::kLive, .scope = Scope::kMachine, .needs = {needs::Pt()},
             .after = {"pt.config.bits"}) {
  const WithoutCapabilities unprivileged;
  if (perf::OpenError(perf::Attr::Software(PERF_COUNT_SW_DUMMY)) != 0) {
    Skip("this kernel allows no perf events without capabilities");
  }
  check.Report(JudgePrivileges(Paranoia(check), [&](Reach reach) {
    perf::Attr attr = TraceEvent(check, 0);
    if (reach == Reach::kOwnKernelCode) attr.UserAndKernel();
    const int error =
        perf::OpenError(attr, reach == Reach::kWholeCpu ? perf::Target::WholeCpu(check.cpu().number)
                                                        : perf::Target{});
    return error == EBUSY ? Answer(error, "perf_event_open") : error;
  }));
}

int OtherCpu(const Context& check) {
  const std::vector<Cpu>& cpus = check.machine().cpus;
  return (cpus.front().number == check.cpu().number ? cpus.back() : cpus.front()).number;
}

perf::ErrnoOr<perf::Event> OpenRival(const Context& check, Rival rival) {
  if (rival == Rival::kBts) {
    return perf::Event::Open({PmuType(check.system().pmus.at("intel_bts")), 0});
  }
  if (rival == Rival::kBranchStack) {
    return perf::Event::Open(HardwareEvent(check, PERF_COUNT_HW_INSTRUCTIONS)
                                 .Sample(1'000'003)
                                 .Branches(PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER));
  }
  const int cpu = rival == Rival::kCpuTrace ? check.cpu().number : OtherCpu(check);
  return perf::Event::Open(TraceEvent(check, 0), rival == Rival::kThreadTrace
                                                     ? perf::Target{}
                                                     : perf::Target::WholeCpu(cpu));
}

OpenPair PairOpener(const Context& check) {
  return [&check](Rival first, Rival second) {
    const perf::Event held = OpenOrFail(OpenRival(check, first), Name(first));
    return OpenRival(check, second).error();
  };
}

// Our trace for another CPU keeps out every CPU-wide trace and conflicting branch stack, so no
// other program can explain an EBUSY.
Findings TryRelease(const Context& check) {
  const perf::Attr attr = TraceEvent(check, 0);
  const perf::Event guard =
      OpenOrFail(perf::Event::Open(attr, {.cpu = OtherCpu(check)}), "a trace");
  return JudgeRelease([&] {
    const int error = perf::OpenError(attr, {.cpu = check.cpu().number});
    return error == EBUSY ? error : Answer(error, "perf_event_open");
  });
}

PMUVET_CHECK(.id = "pt.exclusive.traces",
             .rule =
                 "Two traces that could need one CPU at once cannot both be open, and closing one "
                 "makes room.",
             .source = "kernel/events/core.c:exclusive_event_init", .remedy = kDriverRemedy,
             .kind = Kind::kLive, .scope = Scope::kMachine,
             .needs = {needs::Pt(), needs::CpuWide()}, .after = {"pt.config.bits"}) {
  const bool has_other_cpu = check.machine().cpus.size() > 1;
  if (has_other_cpu) check.Report(TryRelease(check));
  check.Report(JudgeTraceExclusion(has_other_cpu, PairOpener(check)));
}

// Linux has no BTS driver under page-table isolation, and wants CAP_PERFMON even for user mode.
bool MayOpenBts(Context& check) {
  if (!check.system().pmus.contains("intel_bts")) {
    check.Record("bts", "not tried: the kernel has no intel_bts PMU");
    return false;
  }
  const int error = OpenRival(check, Rival::kBts).error();
  check.Record("bts", error == 0 ? "tried" : "not tried: " + ErrnoName(error));
  return error == 0;
}

PMUVET_CHECK(.id = "pt.exclusive.lbr",
             .rule =
                 "A trace can be open with a branch stack or with BTS exactly if the model allows, "
                 "and those two never together.",
             .source = "arch/x86/events/core.c:x86_add_exclusive", .remedy = kDriverRemedy,
             .kind = Kind::kLive, .scope = Scope::kMachine,
             .needs = {needs::Pt(), needs::BranchStacks()},
             .after = {"pt.config.bits", "lbr.driver.bound", "perfmon.driver.knows_model"}) {
  if (!check.core().known) Skip("no expectation file says whether this CPU allows both");
  const Expected& together = check.expected("pt.with_lbr");
  const auto hold_against = [&](Rival rival) {
    Findings findings = JudgeLbrExclusion(together.number() != 0, PairOpener(check), rival);
    for (Finding& finding : findings) finding = Citing(together, finding);
    check.Report(findings);
  };
  hold_against(Rival::kBranchStack);
  if (!MayOpenBts(check)) return;
  hold_against(Rival::kBts);
  check.Report(JudgeBtsAgainstLbr(PairOpener(check)));
}

// While it lives, the thread may lock only what kernel.perf_event_mlock_kb gives its user.
class WithoutLockedMemory {
 public:
  WithoutLockedMemory() {
    if (getrlimit(RLIMIT_MEMLOCK, &held_) != 0) Block("getrlimit is refused");
    const rlimit none{0, held_.rlim_max};
    if (setrlimit(RLIMIT_MEMLOCK, &none) != 0) Block("setrlimit is refused");
  }
  WithoutLockedMemory(const WithoutLockedMemory&) = delete;
  WithoutLockedMemory& operator=(const WithoutLockedMemory&) = delete;
  ~WithoutLockedMemory() { setrlimit(RLIMIT_MEMLOCK, &held_); }

 private:
  WithoutCapabilities unprivileged_;
  rlimit held_{};
};

// With `limited`, the AUX buffer alone is mapped WithoutLockedMemory.
int MapAux(const Context& check, const AuxRequest& request, bool limited = false) {
  const perf::Event event = OpenPlainTrace(check);
  const std::size_t page = perf::PageSize();
  std::optional<perf::Ring> ring;
  if (request.ring_mapped) {
    ring = OpenOrFail(perf::Ring::Map(event, 1), "a ring of one page");
    auto& control = const_cast<perf_event_mmap_page&>(ring->page());  // it is mapped writable
    control.aux_offset = request.declared_offset * page;
    control.aux_size = request.declared_size * page;
  }
  std::optional<WithoutLockedMemory> limit;
  if (limited) limit.emplace();
  void* aux = mmap(nullptr, request.size * page, PROT_READ | (request.writable ? PROT_WRITE : 0),
                   MAP_SHARED, event.fd(), static_cast<off_t>(request.offset * page));
  if (aux == MAP_FAILED) return limited && errno == EPERM ? EPERM : Answer(errno, "mmap");
  munmap(aux, request.size * page);
  return 0;
}

PMUVET_CHECK(.id = "pt.aux.mappings",
             .rule = "An AUX buffer is a power of two of pages, after the ring and as declared.",
             .source = "kernel/events/core.c:perf_mmap", .remedy = kDriverRemedy,
             .kind = Kind::kLive, .scope = Scope::kMachine, .needs = {needs::Pt()},
             .after = {"pt.config.bits"}) {
  check.Report(JudgeAuxMappings([&](const AuxRequest& request) { return MapAux(check, request); }));
}

PMUVET_CHECK(
        .id = "pt.aux.memlock",
        .rule = "Without CAP_IPC_LOCK, an AUX buffer beyond the limit on locked memory is refused.",
        .source = "kernel/events/core.c:perf_mmap", .remedy = kDriverRemedy, .kind = Kind::kLive,
        .scope = Scope::kMachine, .needs = {needs::Pt()}, .after = {"pt.aux.mappings"}) {
  // What a faulty kernel may be made to allocate.
  constexpr std::size_t kMostBytes = std::size_t{1} << 30;
  if (Paranoia(check) < 0) Skip("kernel.perf_event_paranoid is -1, which lifts the limit");
  const std::size_t mlock_kb =
      std::stoul(Known(check.system().files.Read("/proc/sys/kernel/perf_event_mlock_kb")));
  // The allowance is for each online CPU, and a container may not see them all.
  const auto cpus =
      std::max<long>(sysconf(_SC_NPROCESSORS_CONF), check.machine().cpus.back().number + 1);
  const std::size_t pages = PagesBeyondAllowance(mlock_kb, cpus, perf::PageSize());
  if (pages > kMostBytes / perf::PageSize())
    Skip("kernel.perf_event_mlock_kb allows 1 GiB or more");
  check.Record("pages", pages);
  check.Report(
      JudgeMemlock(pages, [&](const AuxRequest& request) { return MapAux(check, request, true); }));
}

int OpenMember(const Context& check, const MemberRequest& request) {
  std::optional<perf::Event> leader;
  if (request.leader == MemberRequest::kTrace) leader = OpenPlainTrace(check);
  if (request.leader == MemberRequest::kSoftware) {
    leader =
        OpenOrFail(perf::Event::Open(perf::Attr::Software(PERF_COUNT_SW_DUMMY)), "a dummy event");
  }
  perf::Attr attr = perf::Attr::Software(PERF_COUNT_SW_PAGE_FAULTS);
  attr.Sample(1, request.samples_aux ? PERF_SAMPLE_AUX : PERF_SAMPLE_IP);
  attr.AuxAction(request.aux_action);
  attr.raw.aux_sample_size = request.samples_aux ? 1024 : 0;
  attr.raw.aux_output = request.writes_aux;
  return perf::Event::Open(attr, {}, leader ? &*leader : nullptr).error();
}

PMUVET_CHECK(.id = "pt.aux.members",
             .rule = "An event may sample, pause or write to a trace only as its leader allows.",
             .source = "kernel/events/core.c:perf_get_aux_event", .remedy = kDriverRemedy,
             .kind = Kind::kLive, .scope = Scope::kMachine, .needs = {needs::Pt()},
             .after = {"pt.config.bits"}) {
  check.Report(
      JudgeAuxMembers([&](const MemberRequest& request) { return OpenMember(check, request); }));
}

PMUVET_CHECK(.id = "pt.filter.requests",
             .rule = "As many address filters fit as the CPU has ranges, and bad ones are refused.",
             .source = "arch/x86/events/intel/pt.c:pt_event_addr_filters_validate",
             .remedy = kDriverRemedy, .kind = Kind::kLive, .scope = Scope::kMachine,
             .needs = {needs::Pt()}, .after = {"pt.config.bits", "pt.sysfs.address_filters"}) {
  const Rival of_cpu = Rival::kCpuTrace;
  const bool may_open_cpu = OpenRival(check, of_cpu).error() == 0;
  check.Report(JudgeFilterTexts(
      OfferOf(check).address_ranges, may_open_cpu, [&](const std::string& filter, bool whole_cpu) {
        const Rival trace = whole_cpu ? of_cpu : Rival::kThreadTrace;
        return OpenOrFail(OpenRival(check, trace), Name(trace)).SetFilter(filter);
      }));
}

PMUVET_CHECK(.id = "pt.ptwrite.undefined",
             .rule = "On a CPU that does not enumerate PTWRITE, the instruction raises SIGILL.",
             .source = "Intel SDM vol. 2B, PTWRITE",
             .remedy =
                 "CPUID hides an instruction that the CPU has. Update the microcode and firmware.",
             .kind = Kind::kLive, .needs = {needs::Pt()}, .after = {"pt.leaf.complete"}) {
  if (IsSet(check.cpu(), "pt.ptwrite"_field)) Skip("this CPU has PTWRITE");
  if (check.profile() != Profile::kMetal || Identify(check.cpu()).hypervisor) {
    Skip("a hypervisor can hide PTWRITE, but cannot make it fault");
  }
  const auto ptwrite = traced::Code().ptwrite;
  check.Report(JudgeUndefined("PTWRITE", [ptwrite] { ptwrite(0); }));
}

}  // namespace
}  // namespace pmuvet::pt
