// Call stacks, and what becomes of the records at a context switch.
#include <sched.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>
#include <ctime>

#include "fixtures/machine/identity.h"
#include "fixtures/measure/open.h"
#include "fixtures/perf/recorder.h"
#include "fixtures/support/cpus.h"
#include "suites/common/driver_facts.h"
#include "suites/common/needs.h"
#include "suites/lbr/neighbour.h"
#include "suites/lbr/sampler.h"

namespace pmuvet::lbr {
namespace {

constexpr const char* kMode = "Intel SDM vol. 3B, LBR call-stack mode";
constexpr const char* kSwitch = "arch/x86/events/intel/lbr.c:intel_pmu_lbr_sched_task";
constexpr const char* kWrongCallGraphs =
    "perf record --call-graph lbr will give wrong or short call graphs; use fp or dwarf until the "
    "kernel or the microcode is updated.";

constexpr std::uint64_t kSamples = 40;
constexpr std::uint64_t kFrames = 6;  // fewer than any LBR holds
constexpr int kSleeps = 4;

Sampler ChainSampler(const Context& check, Filter filter) {
  RequireFilter(check, filter);
  return {check, [](std::uint64_t passes) { tours::All().chain.run(passes, kFrames, nullptr); },
          kSamples};
}

// Sleeps a few times in the chain's innermost call, and spins there after each.
void SpinAfterSleeps(const Sampler& sampler) {
  static constexpr timespec kSleep{.tv_nsec = 5'000'000};
  const tours::SystemCall sleep{SYS_nanosleep, {AddressOf(&kSleep)}};
  for (int round = 0; round < kSleeps; ++round) {
    tours::All().chain.run(sampler.passes() / kSleeps + 1, kFrames, &sleep);
  }
}

// The driver restores nothing unless someone else had the LBR in between.
Samples RecordBesideNeighbour(const Context& check, Filter filter) {
  const Sampler sampler = ChainSampler(check, filter);
  const Neighbour neighbour(IdleEvent(check, kIndJump | kUser));
  return sampler.Record({sampler.Event(filter)}, [&] {
    const std::uint64_t before = neighbour.rounds();
    SpinAfterSleeps(sampler);
    if (neighbour.rounds() == before) throw Disturbed("our second process did not get to run");
  });
}

void ExpectChain(Context& check, const Samples& samples, std::size_t calls, const std::string& what,
                 Layer layer) {
  check.Report(JudgeCallStacks(samples, tours::All().chain, calls,
                               check.tolerance("lbr.wrong_call_stacks"), what, layer));
}

PMUVET_CHECK(.id = "lbr.call_stack.chain",
             .rule = "In call-stack mode a stack holds the live calls, and none that has returned.",
             .source = kMode, .remedy = kWrongCallGraphs, .kind = Kind::kLive,
             .needs = {needs::Lbr()},
             .after = {"lbr.open.call_stack", "lbr.filter.near", "lbr.flow.order",
                       "lbr.privilege.user_only"},
             .caught = {RigFault("lbr-call-stack-never-pops")}) {
  const Samples samples = ChainSampler(check, kCallStack | kUser).Record(kCallStack | kUser);
  ExpectChain(check, samples, kFrames, "call stack", Layer::kSilicon);
}

PMUVET_CHECK(.id = "lbr.call_stack.deep",
             .rule = "Of a call chain that is deeper than the LBR, the innermost calls fill it.",
             .source = kMode, .remedy = kWrongCallGraphs, .kind = Kind::kLive,
             .needs = {needs::Lbr()},
             .after = {"lbr.call_stack.chain", "lbr.flow.order", "lbr.stack.depth",
                       "lbr.privilege.user_only"},
             .caught = {RigFault("lbr-call-stack-stops-when-full")}) {
  const tours::CallChain& chain = tours::All().chain;
  const Sampler sampler = ChainSampler(check, kCallStack | kUser);
  const std::size_t depth = CapabilitiesOf(check).depth;
  // Only just deeper: a driver that stops where the ring wraps then shows the fewest.
  const std::size_t frames = std::min(depth + 3, chain.calls.size());
  const Samples samples = sampler.Record({sampler.Event(kCallStack | kUser)},
                                         [&] { chain.run(sampler.passes(), frames, nullptr); });
  ExpectChain(check, samples, std::min(depth, frames), "deep call stack", Layer::kSilicon);
}

PMUVET_CHECK(.id = "lbr.call_stack.switches",
             .rule = "A thread keeps its call stack while another process uses the LBR.",
             .source = kSwitch, .remedy = kWrongCallGraphs, .kind = Kind::kLive,
             .needs = {needs::Lbr()},
             .after = {"lbr.call_stack.chain", "lbr.flow.order", "lbr.stack.depth",
                       "lbr.privilege.user_only"},
             .caught = {RigFault("lbr-ignores-restore")}) {
  ExpectChain(check, RecordBesideNeighbour(check, kCallStack | kUser), kFrames,
              "call stack after a context switch", Layer::kKernel);
}

// Makes the chain's calls on one CPU, and spins in the innermost on another.
Samples RecordMigration(const Context& check, int from, int to, perf::Tolerated tolerated = {}) {
  constexpr int kWordBits = CHAR_BIT * sizeof(std::uint64_t);
  std::vector<std::uint64_t> mask(to / kWordBits + 1);
  mask.back() = std::uint64_t{1} << to % kWordBits;
  const tours::SystemCall move{SYS_sched_setaffinity,
                               {0, mask.size() * sizeof mask[0], AddressOf(mask.data())}};
  const Sampler sampler = ChainSampler(check, kCallStack | kUser);
  const auto workload = [&] {
    const ScopedPin start(from);
    if (!start) Block(fmt::format("cannot move to CPU {}", from));
    tours::All().chain.run(sampler.passes(), kFrames, &move);
    if (sched_getcpu() != to) Block(fmt::format("cannot move to CPU {}", to));
  };
  return sampler.Record({sampler.Event(kCallStack | kUser)}, workload, {}, tolerated);
}

// Each core PMU needs its own event, which runs only while the thread is on that PMU's CPUs.
Samples RecordArrival(const Context& check, int from, const Files& its_pmu) {
  constexpr std::uint64_t kInstructions = 0xc0;
  perf::Attr attr = IdleEvent(check, kCallStack | kUser);
  attr.raw.type = PmuType(its_pmu);
  attr.raw.config = kInstructions;
  const perf::Event there = OpenOrFail(perf::Event::Open(attr), "call stacks on another core type");
  there.Enable();
  Samples samples = RecordMigration(check, from, check.cpu().number, {.multiplexing = true});
  if (!there.TryRead()) throw Disturbed("something else holds the LBR of the other core type");
  return samples;
}

PMUVET_CHECK(.id = "lbr.call_stack.migration",
             .rule = "A thread takes its call stack along to another CPU, of any core type.",
             .source = kSwitch, .remedy = kWrongCallGraphs, .kind = Kind::kLive,
             .needs = {needs::Lbr()}, .after = {"lbr.call_stack.switches"},
             .caught = {RigFault("lbr-cpu-0-ignores-restore")}) {
  const auto& cpus = check.core().cpus;
  const int own = check.cpu().number;
  const int other = (cpus.back() == &check.cpu() ? cpus.front() : cpus.back())->number;
  bool moved = other != own;
  if (moved) {
    check.Record("other_cpu", other);
    ExpectChain(check, RecordMigration(check, own, other), kFrames, "call stack after a migration",
                Layer::kKernel);
  }
  for (const CoreType& core : check.match().cores) {
    if (core.name == check.core().name || core.cpus.empty()) continue;
    const int from = core.cpus.back()->number;
    const auto pmu = check.system().pmus.find(CorePmuName(check.system(), from));
    if (pmu == check.system().pmus.end()) continue;
    moved = true;
    check.Record("from_" + core.name, from);
    ExpectChain(check, RecordArrival(check, from, pmu->second), kFrames,
                "call stack after a migration from " + core.name, Layer::kKernel);
  }
  if (!moved) Skip("there is no other CPU to move to");
}

PMUVET_CHECK(.id = "lbr.call_stack.cpu_wide",
             .rule = "A thread's call stack outlasts a sleep when the whole CPU is sampled, too.",
             .source = kSwitch,
             .remedy = "Give perf record --call-graph lbr a command or -p, and not -a or -C.",
             .kind = Kind::kLive, .needs = {needs::Lbr(), needs::CpuWide()},
             .after = {"lbr.call_stack.switches", "perfmon.count.instructions", "lbr.filter.near",
                       "lbr.privilege.user_only"}) {
  const Sampler sampler = ChainSampler(check, kCallStack | kUser);
  const auto workload = [&] {
    const std::uint64_t before = perf::ContextSwitches();
    SpinAfterSleeps(sampler);
    if (perf::ContextSwitches() == before) throw Disturbed("the thread never left its CPU");
  };
  const Samples samples = sampler.Record({sampler.Event(kCallStack | kUser)}, workload,
                                         perf::Target::WholeCpu(check.cpu().number));
  ExpectChain(check, samples, kFrames, "CPU-wide call stack after a sleep", Layer::kKernel);
}

// Linux logs only the first WRMSR that faults after a boot, so an earlier one hides ours.
void RequireNoEarlierFault(const Context& check) {
  constexpr std::uint32_t kFirstSourceMsr = 0x680, kSourceMsrs = 32;
  const std::string fault = "unchecked MSR access error: WRMSR";
  if (!LastLogLine(check.system(), fault)) return;
  for (std::uint32_t msr = kFirstSourceMsr; msr < kFirstSourceMsr + kSourceMsrs; ++msr) {
    const std::string ours = fmt::format("{} to {:#x}", fault, msr);
    if (!LastLogLine(check.system(), ours + " ")) continue;
    throw Fatal({"kernel_log", "no fault on a record's MSR", ours, Layer::kKernel,
                 "logged before this run; Linux does not log it again until a reboot"});
  }
  Skip("the kernel has logged a fault on another MSR, and logs no more until a reboot");
}

// Such stacks are not frozen, so their contents say little. What is judged is the kernel's log,
// which the runner reads after every check.
PMUVET_CHECK(.id = "lbr.call_stack.kernel_restore",
             .rule = "A call stack that holds kernel addresses is restored without an MSR fault.",
             .source = "arch/x86/events/intel/lbr.c:lbr_from_signext_quirk_wr",
             .remedy = kDriverRemedy, .kind = Kind::kLive,
             .needs = {needs::Lbr(), needs::KernelCounting(), needs::KernelLog()},
             .after = {"lbr.call_stack.switches", "lbr.privilege.kernel_only"},
             .caught = {RigFault("lbr-kernel-source-faults", "haswell")}) {
  constexpr Filter kFilter = kCallStack | kUser | kKernel;
  RequireFilter(check, kFilter);
  RequireNoEarlierFault(check);
  check.Record("samples", RecordBesideNeighbour(check, kFilter).size());
  check.Report({});
}

PMUVET_CHECK(.id = "lbr.isolation.processes",
             .rule = "A process's stacks hold no branch of another process.", .source = kSwitch,
             .remedy =
                 "A user who may sample can learn the addresses of others' code. Update the "
                 "kernel and the microcode, or keep unprivileged users from perf events.",
             .kind = Kind::kLive, .needs = {needs::Lbr()}, .after = {"lbr.flow.edges"},
             .caught = {RigFault("lbr-ignores-reset")}) {
  if (!CapabilitiesOf(check).filters_kinds) Skip("this LBR does not filter by kind of branch");
  // We take no indirect jump after a sleep, so whatever the neighbour left would stay.
  check.Report(JudgeIsolation(RecordBesideNeighbour(check, kIndJump | kUser), tours::All().near));
}

}  // namespace
}  // namespace pmuvet::lbr
