// Whether the counters count, and how many there are.
#include <algorithm>
#include <bit>

#include "fixtures/machine/fields.h"
#include "fixtures/measure/open.h"
#include "fixtures/measure/undisturbed.h"
#include "fixtures/support/cpus.h"
#include "suites/common/features.h"
#include "suites/common/invariants.h"
#include "suites/perfmon/counter_set.h"
#include "suites/perfmon/live_oracles.h"

namespace pmuvet::perfmon {
namespace {

constexpr const char* kEventsSource =
    "Intel SDM vol. 3B, pre-defined architectural performance events";

std::uint64_t PerPass(const ArchEvent& event) {
  return event.generic == kInstructions.generic ? PlainLoop().instructions : 1;
}

std::int64_t CountOnOneCounter(Context& check, const ArchEvent& event) {
  const CounterSet set(AttrOf(check, event), event.name, 1);
  const Tallies counts = set.CountDifference(PlainLoop(), PerPass(event));
  check.Record("expected", counts.front().expected);
  check.Record("observed", counts.front().observed);
  check.Report(JudgeLoopCounts(counts, check.tolerance("perfmon.count_error")));
  return counts.front().observed;
}

PMUVET_CHECK(.id = "perfmon.count.instructions",
             .rule = "A known loop raises the count of retired instructions by exactly its length.",
             .source = kEventsSource,
             .remedy =
                 "Trust no count from this machine. Update its firmware and microcode; in a "
                 "guest, check that the hypervisor backs the PMU that it advertises.",
             .kind = Kind::kLive, .after = {"perfmon.filter.user_only"}, .unit = "the counters",
             .judges_counters = true, .caught = {RigFault("all-counters-read-zero")}) {
  if (CountOnOneCounter(check, kInstructions) != 0) return;
  const CounterSet all(AttrOf(check, kInstructions), kInstructions.name);
  if (AllZero(all.Count([] { PlainLoop().run(100); }, 0))) check.ReportUnusable();
}

PMUVET_CHECK(.id = "perfmon.count.branches",
             .rule =
                 "A loop with one branch a pass raises the count of retired branches by one a "
                 "pass.",
             .source = kEventsSource,
             .remedy = "Look for a branch-counting erratum in this model's specification update.",
             .kind = Kind::kLive, .after = {"perfmon.count.instructions"}, .judges_counters = true,
             .caught = {RigFault("branches-overcount")}) {
  CountOnOneCounter(check, kBranches);
}

PMUVET_CHECK(
        .id = "perfmon.count.fixed_only_event",
        .rule = "The event 0x0100 counts instructions on whichever counter the kernel gives it.",
        .source = "Linux arch/x86/events/intel/core.c:intel_pmu_check_event_constraints",
        .remedy = "Use a kernel with commit 4a263bf331c5, which keeps it on fixed counter 0.",
        .kind = Kind::kLive, .after = {"perfmon.driver.knows_model", "perfmon.count.every_counter"},
        .judges_counters = true) {
  if (!Applies(check, Feature::kTopdownMetrics)) Skip("only P-cores from Ice Lake on have it");
  if (IsGenericDriver(check.core_pmu())) Skip("the generic driver does not know this event");
  constexpr std::uint64_t kPreciselyDistributed = 0x0100;
  const CounterSet set(RawEvent(check, kPreciselyDistributed), "event 0x0100");
  check.Record("counters", set.size());
  check.Report(JudgeFixedOnlyCounts(set.CountDifference(PlainLoop(), PlainLoop().instructions),
                                    check.tolerance("perfmon.count_error")));
}

// The watchdog is a pinned cycles event: it takes a general counter if there is no fixed one.
bool WatchdogIsOn(const Context& check) {
  return check.system().files.Read("/proc/sys/kernel/nmi_watchdog").value_or("0") != "0";
}

PMUVET_CHECK(.id = "perfmon.count.every_counter",
             .rule =
                 "On every allowed CPU, each counter that can count instructions or branches "
                 "counts a known loop exactly.",
             .source = kEventsSource,
             .remedy =
                 "On one CPU, suspect that part. On all, suspect an erratum, firmware that "
                 "uses the counter, or a hypervisor that advertises more than it backs.",
             .kind = Kind::kLive,
             .after = {"perfmon.count.branches", "perfmon.count.instructions",
                       "perfmon.filter.user_only"},
             .judges_counters = true, .caught = {RigFault("counter-reads-zero")}) {
  Tallies counts;
  std::size_t most_held = 0;
  std::vector<int> crowded;
  std::vector<int> cpus;
  for (const Cpu* cpu : check.core().cpus) cpus.push_back(cpu->number);
  std::vector<int> lost = StarvedCpus(cpus);
  for (const int cpu : cpus) {
    if (std::ranges::count(lost, cpu) != 0) continue;
    const ScopedPin pin(cpu);
    if (!pin) {
      lost.push_back(cpu);
      continue;
    }
    std::size_t held = 0;
    for (const ArchEvent& event : {kInstructions, kBranches}) {
      const Tallies more = check.Retry([&] {
        const CounterSet set(AttrOf(check, event), event.name);
        held = std::max(held, set.held());
        return set.CountDifference(PlainLoop(), PerPass(event));
      });
      counts.insert(counts.end(), more.begin(), more.end());
    }
    most_held = std::max(most_held, held);
    if (held > (WatchdogIsOn(check) ? 1 : 0)) crowded.push_back(cpu);
  }
  check.Record("counts", counts.size());
  check.Record("worst_error", WorstError(counts));
  check.Record("held_counters", most_held);
  check.Report(JudgeLoopCounts(counts, check.tolerance("perfmon.count_error")));
  if (!lost.empty()) {
    Block(NameCpus(lost) + " went offline, left our cpuset or was taken by a real-time task");
  }
  if (crowded.empty()) return;
  Block(
      fmt::format("pinned events of other programs hold up to {} counters (CPU {}), which went "
                  "unchecked; stop the profiler or monitoring agent",
                  most_held, FormatCpuList(crowded)));
}

// A guest, or a part that no file describes, is held to what it advertises.
std::uint64_t GeneralCounters(const Context& check, const Expected* stated) {
  if (stated != nullptr) return stated->number();
  const Probed<std::uint64_t> own = Read(check.cpu(), "perfmon.core_general"_field);
  return own.known() ? std::popcount(*own)
                     : Known(Read(check.cpu(), "perfmon.general_counters"_field));
}

// From version 5 Linux goes by the bitmap alone, which a hypervisor may leave empty.
bool HasFixed(const Context& check, int counter) {
  return (FixedCounters(check.cpu()) >> counter & 1) != 0;
}

PMUVET_CHECK(.id = "perfmon.counters.usable",
             .rule = "One group can hold as many events as the core has counters for, and no more.",
             .source = "Linux arch/x86/events/core.c:validate_group",
             .remedy = "Use a kernel that knows this model's counters.", .kind = Kind::kLive,
             .after = {"perfmon.driver.knows_model", "perfmon.caps.match_model"}) {
  const Expected* stated =
      HasModelsCounters(check) ? check.Find("perfmon.usable_general") : nullptr;
  std::uint64_t general = GeneralCounters(check, stated);
  // Microcode that makes TSX safe on Skylake needs general counter 3 for itself.
  if (check.core_pmu().Read("allow_tsx_force_abort").value_or("1") == "0") --general;

  const Capacity capacity{GroupCapacity(AttrOf(check, kBranches)),
                          GroupCapacity(AttrOf(check, kInstructions)),
                          GroupCapacity(AttrOf(check, kCycles))};
  check.Record("for_branches", capacity.branches);
  check.Record("for_instructions", capacity.instructions);
  check.Record("for_cycles", capacity.cycles);
  Findings findings = JudgeCapacity(
      {general, general + HasFixed(check, 0), general + HasFixed(check, 1)}, capacity);
  if (stated != nullptr) {
    for (Finding& finding : findings) finding = Citing(*stated, finding);
  }
  check.Report(findings);
}

PMUVET_CHECK(.id = "perfmon.cycles.ratios",
             .rule =
                 "Twice the work takes twice the cycles and reference cycles, and two counters "
                 "agree about the same cycles.",
             .source = kEventsSource,
             .remedy = "Check whether firmware or a hypervisor uses the fixed counters.",
             .kind = Kind::kLive, .after = {"perfmon.width.carry"},
             .caught = {RigFault("cycles-read-zero")}) {
  constexpr std::uint64_t kPasses = 4000;
  constexpr int kPairs = 9;
  const perf::Attr cycles = AttrOf(check, kCycles);
  perf::Group group =
      OpenOrFail(perf::Group::Open({perf::Attr(cycles).Pinned(), cycles}), "cycles");
  std::vector<CycleRuns> kinds = {{"cycles"}, {"cycles on a second counter"}};
  constexpr std::uint64_t kFixedReferenceCycles = 0x0300;  // elsewhere they tick at a slower clock
  if (HasFixed(check, 2)) {
    const int error = group.Add(RawEvent(check, kFixedReferenceCycles));
    if (error != 0) Refused("reference cycles", {error, "perf_event_open"});
    kinds.push_back({"reference cycles"});
  }
  const auto count = [&](std::uint64_t passes) {
    return RequireUndisturbed(perf::Count(group, [&] { MultiplyLoop().run(passes); })).reading;
  };
  for (int pair = 0; pair < kPairs; ++pair) {
    const perf::Reading once = count(kPasses);
    const perf::Reading twice = count(2 * kPasses);
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      kinds[i].once.push_back(once.count(i));
      kinds[i].twice.push_back(twice.count(i));
    }
  }
  check.Record("cycles_per_pass", std::ranges::min(kinds[0].once) / kPasses);
  check.Record("ratio", kinds[0].MedianRatio());
  if (kinds.size() > 2) check.Record("reference_ratio", kinds[2].MedianRatio());
  Findings findings = JudgeCycleRatios(kinds, check.tolerance("perfmon.cycle_ratio_error"));
  if (findings.empty()) {
    findings = JudgeCycleTwins(kinds[0], kinds[1], check.tolerance("perfmon.cycle_twin_error"));
  }
  check.Report(findings);
}

}  // namespace
}  // namespace pmuvet::perfmon
