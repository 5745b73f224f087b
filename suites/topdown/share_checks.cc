// Whether slots and their shares are what the work makes them.
#include "fixtures/measure/open.h"
#include "fixtures/measure/pace.h"
#include "fixtures/measure/undisturbed.h"
#include "fixtures/perf/recorder.h"
#include "suites/common/needs.h"
#include "suites/topdown/meter.h"
#include "suites/topdown/oracles.h"

namespace pmuvet::topdown {
namespace {

constexpr const char* kMetricsSource = "Intel SDM vol. 3B, performance metrics";
constexpr const char* kSlotsSource = "Intel SDM vol. 3B, the architectural event Topdown Slots";
constexpr const char* kRemedy =
    "Topdown analysis on this machine will mislead. Look for an erratum and update the microcode; "
    "in a guest, check how the hypervisor keeps PERF_METRICS and fixed counter 3.";

// Keeps each run's shares, in per cent and in the order of the metrics.
std::vector<Breakdown> MeasureAll(Context& check, const std::vector<Workload>& workloads) {
  std::vector<Breakdown> runs;
  for (const Workload& workload : workloads) {
    const Breakdown& run = runs.emplace_back(Measure(check, workload));
    std::string shares;
    for (std::size_t metric = 0; metric < run.metrics.size(); ++metric) {
      shares += fmt::format("{}{:.1f}", metric == 0 ? "" : " ", 100 * run.Share(metric));
    }
    check.Record(workload.name, shares);
  }
  return runs;
}

std::vector<Workload> WorkloadsOfLevel(int level) {
  std::vector<Workload> workloads(kLevelOne);
  for (std::size_t i = 0; i < kLevelOne; ++i) {
    workloads[i] = WorkloadFor(static_cast<Metric>(i + kLevelOne * (level - 1)));
  }
  return workloads;
}

// Those of level 2, and two that raise a parent and not its child.
std::vector<Breakdown> MeasureLevelTwo(Context& check) {
  if (check.core_pmu().Read(std::string("events/") + kMetricNames.back()).absent()) {
    Skip("this core has only level 1");
  }
  std::vector<Workload> workloads = WorkloadsOfLevel(2);
  workloads.push_back(WorkloadFor(kRetiring));
  workloads.push_back(Multiplications());
  return MeasureAll(check, workloads);
}

PMUVET_CHECK(.id = "topdown.level1.sums_to_slots",
             .rule = "The four level-1 metrics add up to the slots that fixed counter 3 counted.",
             .source = kMetricsSource, .remedy = kRemedy, .kind = Kind::kLive,
             .needs = {needs::TopdownMetrics()}, .after = {"topdown.events.usable"},
             .caught = {RigFault("metrics-sum-short")}) {
  check.Report(JudgeLevelOneSum(MeasureAll(check, WorkloadsOfLevel(1)),
                                check.tolerance("topdown.sum_error")));
}

PMUVET_CHECK(.id = "topdown.level2.within_parent",
             .rule = "No level-2 metric exceeds the level-1 metric of which it is a part.",
             .source = kMetricsSource, .remedy = kRemedy, .kind = Kind::kLive,
             .needs = {needs::TopdownMetrics()}, .after = {"topdown.level1.sums_to_slots"},
             .caught = {RigFault("metrics-child-exceeds-parent")}) {
  check.Report(
      JudgeLevelTwoBounds(MeasureLevelTwo(check), check.tolerance("topdown.child_excess")));
}

PMUVET_CHECK(.id = "topdown.atom.sums_to_slots",
             .rule = "An E-core's four topdown events add up to its width times its cycles.",
             .source = "Intel SDM vol. 3B, the architectural topdown events", .remedy = kRemedy,
             .kind = Kind::kLive, .needs = {needs::Topdown()}, .after = {"topdown.events.usable"},
             .caught = {RigFault("backend-event-undercounts", "alder-lake/e_core")}) {
  if (HasMetrics(check) || check.core_pmu().Read("events/topdown-retiring").absent()) {
    Skip("this core does not count level 1 with four plain events");
  }
  // Neither mispredicts: Intel derives bad speculation on some of these cores as what is left over.
  check.Report(JudgeLevelOneSum(MeasureAll(check, {WorkloadFor(kRetiring), Multiplications()}),
                                check.tolerance("topdown.atom_sum_error")));
}

PMUVET_CHECK(.id = "topdown.slots.per_cycle",
             .rule =
                 "Slots are the pipeline's width times the cycles, or down to half of that beside "
                 "a busy sibling thread.",
             .source = kSlotsSource, .remedy = kRemedy, .kind = Kind::kLive,
             .needs = {needs::TopdownMetrics()},
             .after = {"topdown.events.usable", "perfmon.cycles.ratios"},
             .caught = {RigFault("slots-overcount")}) {
  const Breakdown run = Measure(check, Multiplications());
  check.Record("slots_per_cycle", run.slots / run.cycles);
  const auto width = static_cast<double>(check.expected("topdown.slots_per_cycle").number());
  // A guest cannot see the host's threads.
  const bool alone = check.profile() == Profile::kMetal && check.cpu().siblings.known() &&
                     check.cpu().siblings->size() == 1;
  check.Report(JudgeSlotsPerCycle(run, width, !alone, check.tolerance("topdown.slots_error")));
}

PMUVET_CHECK(.id = "topdown.slots.match_general",
             .rule = "Fixed counter 3 and a general counter count the same slots.",
             .source = kSlotsSource, .remedy = kRemedy, .kind = Kind::kLive,
             .needs = {needs::TopdownMetrics()},
             .after = {"topdown.slots.per_cycle", "perfmon.width.carry",
                       "perfmon.count.every_counter"},
             .caught = {RigFault("general-slots-undercount")}) {
  constexpr std::uint64_t kGeneralSlots = 0x01a4;
  const perf::Group group = OpenOrFail(
      perf::Group::Open({NamedEvent(check, "slots").Pinned(), RawEvent(check, kGeneralSlots)}),
      "slots on two counters");
  const perf::Reading reading =
      RequireUndisturbed(perf::Count(group, [] { Multiplications().Run(); })).reading;
  check.Record("fixed", reading.count(0));
  check.Record("general", reading.count(1));
  check.Report(
      JudgeSlotsTwins(reading.count(0), reading.count(1), check.tolerance("topdown.slots_error")));
}

PMUVET_CHECK(.id = "topdown.slots.sampling", .rule = "Sampling slots gives one sample a period.",
             .source = kSlotsSource,
             .remedy = "Sample cycles instead. Check whether a hypervisor backs fixed counter 3.",
             .kind = Kind::kLive, .needs = {needs::TopdownMetrics()},
             .after = {"topdown.events.usable", "perfmon.sample.overflow"},
             .caught = {RigFault("slots-never-interrupt")}) {
  perf::Attr slots = NamedEvent(check, "slots").Pinned();
  const auto loop = Multiplications().loop;
  const SamplingPlan plan = PlanSampling(
      slots, loop, {.samples = 40, .least_period = 20'000, .attempt = check.attempt()});
  perf::Recorder recorder = OpenOrFail(
      perf::Recorder::Open({slots.Sample(plan.period)}, {.ring_bytes = 32 << 10}), "sampled slots");
  const perf::Recording recording = RequireUndisturbed(recorder.Record([&] { loop(plan.passes); }));
  check.Record("period", plan.period);
  check.Record("samples", recording.records.samples.size());
  check.Report(JudgeSlotsSamples(recording.reading.count(), plan.period,
                                 recording.records.samples.size(),
                                 check.tolerance("perfmon.sample_count_error")));
}

PMUVET_CHECK(.id = "topdown.retiring.matches_instructions",
             .rule = "A loop of simple additions retires one slot an instruction.",
             .source = kMetricsSource, .remedy = kRemedy, .kind = Kind::kLive,
             .needs = {needs::Topdown()},
             .after = {"topdown.events.usable", "topdown.level1.sums_to_slots",
                       "topdown.slots.per_cycle", "topdown.atom.sums_to_slots"},
             .caught = {RigFault("metrics-retiring-low")}) {
  // Shares that linger from other work are for topdown.switch.keeps_counts to find.
  Measure(check, WorkloadFor(kRetiring));
  const Breakdown run = Measure(check, WorkloadFor(kRetiring));
  check.Record("slots_per_instruction", run.metrics[kRetiring] / run.instructions);
  check.Report(JudgeRetiring(run, "retiring does not follow the instructions that retire",
                             check.tolerance("topdown.retiring_error")));
}

PMUVET_CHECK(.id = "topdown.level1.follows_workload",
             .rule = "Each level-1 metric is highest on the workload that is built to raise it.",
             .source = kMetricsSource, .remedy = kRemedy, .kind = Kind::kLive,
             .needs = {needs::Topdown()},
             .after = {"topdown.retiring.matches_instructions", "topdown.switch.keeps_counts"},
             .caught = {RigFault("metrics-swapped")}) {
  const Files& pmu = check.core_pmu();
  if (const Probed<std::string> issued = pmu.Read("events/topdown-slots-issued");
      issued.known() && issued == pmu.Read("events/topdown-slots-retired")) {
    Skip("this core cannot tell issued slots from retired ones");
  }
  check.Report(JudgeResponses(MeasureAll(check, WorkloadsOfLevel(1)), kRetiring,
                              check.tolerance("topdown.rival_ratio")));
}

PMUVET_CHECK(.id = "topdown.level2.follows_workload",
             .rule = "Each level-2 metric is highest on the workload that is built to raise it.",
             .source = kMetricsSource, .remedy = kRemedy, .kind = Kind::kLive,
             .needs = {needs::TopdownMetrics()},
             .after = {"topdown.level1.follows_workload", "topdown.level2.within_parent",
                       "topdown.events.usable", "topdown.switch.keeps_counts"},
             .caught = {RigFault("metrics-child-mirrors-parent")}) {
  check.Report(JudgeResponses(MeasureLevelTwo(check), kHeavyOperations,
                              check.tolerance("topdown.rival_ratio")));
}

}  // namespace
}  // namespace pmuvet::topdown
