// Which topdown events open and run, and in what company.
#include <algorithm>
#include <cerrno>

#include "fixtures/measure/open.h"
#include "fixtures/measure/undisturbed.h"
#include "fixtures/perf/recorder.h"
#include "suites/common/driver_facts.h"
#include "suites/common/needs.h"
#include "suites/topdown/meter.h"
#include "suites/topdown/oracles.h"

namespace pmuvet::topdown {
namespace {

constexpr const char* kConfigSource = "Linux arch/x86/events/intel/core.c:intel_pmu_hw_config";
constexpr std::uint64_t kAnyThread = 1 << 21;

PMUVET_CHECK(.id = "topdown.events.own_to_core",
             .rule = "A core without PERF_METRICS is offered none of the events that read it.",
             .source = "Linux arch/x86/events/intel/core.c:hybrid_td_is_visible",
             .remedy = "Do not count these events here. Use a kernel that knows this core type.",
             .needs = {needs::System(), needs::Topdown()}, .after = {"topdown.driver.bound"},
             .caught = {UnitTest("OwnEvents.LeaveOutThoseOfPerfMetrics")}) {
  if (HasMetrics(check)) Skip("this core has PERF_METRICS");
  check.Report(JudgeOwnEvents(ListedTopdownEvents(check.core_pmu())));
}

void RunEveryWorkload() {
  for (const Metric metric : {kRetiring, kBadSpeculation, kFrontend, kBackend, kHeavyOperations}) {
    WorkloadFor(metric).Run();
  }
}

NamedCounts CountMetrics(const Context& check) {
  const perf::Reading reading =
      RequireUndisturbed(perf::Count(OpenMetricsGroup(check), RunEveryWorkload)).reading;
  NamedCounts counts = {{"slots", reading.count()}};
  for (std::size_t i = 0; i < BreakdownOf("", reading, 0).metrics.size(); ++i) {
    counts.emplace_back(kMetricNames.at(i), reading.count(i + 1));
  }
  return counts;
}

NamedCounts CountPlainEvents(Context& check) {
  NamedCounts counts;
  for (const ListedEvent& event : ListedTopdownEvents(check.core_pmu())) {
    perf::Attr attr = RawEvent(check, event.config).Pinned();
    if ((event.config & kAnyThread) != 0 && perf::OpenError(attr) == EACCES) {
      check.Record("any_thread", "left out: it needs the right to measure a whole CPU");
      attr.raw.config &= ~kAnyThread;
    }
    const perf::Group group = OpenOrFail(perf::Group::Open({attr}), event.name);
    counts.emplace_back(event.name,
                        RequireUndisturbed(perf::Count(group, RunEveryWorkload)).reading.count());
  }
  return counts;
}

PMUVET_CHECK(.id = "topdown.events.usable",
             .rule = "Every topdown event that the kernel lists opens, runs and counts.",
             .source = "Linux arch/x86/events/intel/core.c:td_is_visible",
             .remedy =
                 "Plain 'perf stat' will fail or mislead. In a guest, the kernel needs commit "
                 "556a7c039a52, or the hypervisor must back the metrics that it advertises.",
             .kind = Kind::kLive, .needs = {needs::Topdown()},
             .after = {"topdown.events.own_to_core", "topdown.sysfs.encodings",
                       "perfmon.cycles.ratios"},
             .unit = "topdown", .caught = {RigFault("slots-read-zero")}) {
  RunEveryWorkload();
  const NamedCounts counts = HasMetrics(check) ? CountMetrics(check) : CountPlainEvents(check);
  for (const auto& [name, count] : counts) check.Record(name, count);
  if (std::ranges::all_of(counts, [](const auto& count) { return count.second == 0; })) {
    check.ReportUnusable();
  }
  check.Report(JudgeAllCount(counts));
}

perf::Attr With(perf::Attr attr, __u64 perf_event_attr::*field, std::uint64_t bits) {
  attr.raw.*field |= bits;
  return attr;
}

std::vector<GroupAnswer> AskForGroups(const Context& check) {
  const perf::Attr slots = NamedEvent(check, "slots");
  const perf::Attr metric = NamedEvent(check, kMetricNames[kRetiring]);
  const perf::Attr other = NamedEvent(check, kMetricNames[kBackend]);
  const perf::Attr cycles = HardwareEvent(check, PERF_COUNT_HW_CPU_CYCLES);
  const auto sampled = [](perf::Attr attr) { return attr.Sample(1'000'003); };
  std::vector<GroupAnswer> answers;
  const auto ask = [&](std::string request, int expected, const std::vector<perf::Attr>& attrs) {
    answers.push_back({std::move(request), expected, perf::Group::Open(attrs).error()});
  };

  ask("slots alone", 0, {slots});
  ask("sampled slots", 0, {sampled(slots)});
  ask("slots under cycles", 0, {cycles, slots});
  ask("some metrics, out of order and with cycles between", 0, {slots, other, cycles, metric});
  const perf::Group first = OpenOrFail(perf::Group::Open({slots, metric}), "slots and a metric");
  ask("a second topdown group", 0, {slots, metric});

  ask("a metric alone", EINVAL, {metric});
  ask("a metric under cycles", EINVAL, {cycles, metric});
  ask("a metric under cycles, beside slots", EINVAL, {cycles, slots, metric});
  ask("a sampled metric", EINVAL, {slots, sampled(metric)});
  ask("a metric under sampled slots", EINVAL, {sampled(slots), metric});
  ask("one metric twice", EINVAL, {slots, metric, metric});
  ask("slots twice", EINVAL, {slots, slots});

  constexpr std::pair<const char*, int> kFlags[] = {{"edge", 18},    {"pc", 19},    {"any", 21},
                                                    {"inv", 23},     {"cmask", 24}, {"in_tx", 32},
                                                    {"in_tx_cp", 33}};
  const auto refuse_both = [&](const std::string& what, auto field, std::uint64_t bits) {
    ask("slots with " + what, EINVAL, {With(slots, field, bits)});
    ask("a metric with " + what, EINVAL, {slots, With(metric, field, bits)});
  };
  for (const auto& [flag, bit] : kFlags) refuse_both(flag, &perf_event_attr::config, 1ULL << bit);
  refuse_both("config1 = 2", &perf_event_attr::config1, 2);
  refuse_both("config2 = 1", &perf_event_attr::config2, 1);
  ask("a metric with config1 = 1", EINVAL, {slots, With(metric, &perf_event_attr::config1, 1)});
  // Without the format, kernels differ: later ones accept the bit on any core.
  if (check.core_pmu().Read("format/metrics_clear").known()) {
    ask("slots with metrics_clear", 0, {With(slots, &perf_event_attr::config1, 1), metric});
  }
  return answers;
}

PMUVET_CHECK(.id = "topdown.group.rules",
             .rule =
                 "Metrics open only under a counting slots leader, once each and with no "
                 "modifiers; anything else gives EINVAL.",
             .source = kConfigSource, .remedy = kDriverRemedy, .kind = Kind::kLive,
             .needs = {needs::TopdownMetrics()}, .after = {"topdown.sysfs.encodings"}) {
  const std::vector<GroupAnswer> answers = AskForGroups(check);
  check.Record("requests", answers.size());
  check.Report(JudgeGroupAnswers(answers));
}

PMUVET_CHECK(.id = "topdown.group.leader_closed",
             .rule = "A metric whose slots leader is closed gives no more values.",
             .source = "Linux kernel/events/core.c:perf_group_detach", .remedy = kDriverRemedy,
             .kind = Kind::kLive, .needs = {needs::TopdownMetrics()},
             .after = {"topdown.sysfs.encodings"}) {
  std::optional leader = OpenOrFail(perf::Event::Open(NamedEvent(check, "slots")), "slots");
  perf::Attr attr = NamedEvent(check, kMetricNames[kRetiring]);
  attr.raw.disabled = 0;
  const perf::Event metric = OpenOrFail(perf::Event::Open(attr, {}, &*leader), "a metric");
  leader->Enable();
  const bool readable = metric.TryRead().has_value();
  leader.reset();
  check.Report(JudgeOrphan(readable, metric.TryRead().has_value()));
}

perf::Reading CrowdOut(const Context& check) {
  const perf::Group holder =
      OpenOrFail(perf::Group::Open({NamedEvent(check, "slots").Pinned()}), "slots");
  const perf::Group loser = OpenOrFail(perf::Group::Open(SlotsAndMetrics(check)), "the metrics");
  holder.Enable();
  // A driver that leaks each failed group's metrics has room for eight.
  constexpr int kFailures = 3;
  for (int failure = 0; failure < kFailures; ++failure) {
    loser.Enable();
    loser.Disable();
  }
  holder.Read();  // disturbed if it was not the one to hold the counter
  return loser.Read();
}

PMUVET_CHECK(.id = "topdown.group.recovers",
             .rule = "Topdown groups still count after one could not be scheduled.",
             .source = "Linux arch/x86/events/core.c:x86_pmu_cancel_txn",
             .remedy =
                 "Use a kernel with commit 3dbde6957563. Until a reboot, this CPU has no metrics.",
             .kind = Kind::kLive, .needs = {needs::TopdownMetrics()},
             .after = {"topdown.level1.sums_to_slots"}) {
  const perf::Reading crowded_out = CrowdOut(check);
  const perf::Group group = OpenMetricsGroup(check);
  const Workload workload = Multiplications();
  const std::uint64_t earlier = perf::ContextSwitches();
  group.Enable();
  workload.Run();
  const std::optional<perf::Reading> reading = group.leader().TryRead();
  const std::uint64_t switches = perf::ContextSwitches() - earlier;
  check.Report(JudgeRecovery(crowded_out, reading.has_value()));
  if (!reading) return;
  check.Report(JudgeLevelOneSum({BreakdownOf(workload.name, *reading, switches)},
                                check.tolerance("topdown.sum_error")));
}

}  // namespace
}  // namespace pmuvet::topdown
