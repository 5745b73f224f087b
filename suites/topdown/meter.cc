#include "suites/topdown/meter.h"

#include "fixtures/measure/open.h"
#include "fixtures/measure/undisturbed.h"
#include "fixtures/perf/recorder.h"
#include "suites/common/features.h"
#include "suites/topdown/listed_events.h"

namespace pmuvet::topdown {
namespace {

constexpr const char* kIssued = "topdown-slots-issued";

perf::Reading Count(const perf::Group& group, const Workload& workload) {
  return RequireUndisturbed(perf::Count(group, [&] { workload.Run(); })).reading;
}

// Each event gets a run of its own, as some cores have too few counters for all of them at once.
// The counts are scaled to the cycles of the first run, except for issued slots: like retired ones,
// they follow the work, however long a busy sibling makes it take.
Breakdown CountInTurn(const Context& check, const Workload& workload,
                      const std::vector<std::string>& names) {
  const auto width = static_cast<double>(check.expected("topdown.slots_per_cycle").number());
  Breakdown breakdown{.workload = workload.name};
  for (const std::string& name : names) {
    const ListedEvent event = ReadListedEvent(check.core_pmu(), name);
    const perf::Reading reading =
        Count(OpenOrFail(perf::Group::Open({RawEvent(check, event.config).Pinned(),
                                            HardwareEvent(check, PERF_COUNT_HW_CPU_CYCLES),
                                            HardwareEvent(check, PERF_COUNT_HW_INSTRUCTIONS)}),
                         name),
              workload);
    const auto cycles = static_cast<double>(reading.count(1));
    if (breakdown.metrics.empty()) {
      breakdown.cycles = cycles;
      breakdown.instructions = static_cast<double>(reading.count(2));
    }
    const double to_first_run = name == kIssued ? 1 : breakdown.cycles / cycles;
    breakdown.metrics.push_back(static_cast<double>(reading.count() * event.scale) * to_first_run);
  }
  breakdown.slots = width * breakdown.cycles;
  return breakdown;
}

// Recovery from a misprediction is left with the backend: with SMT, its event counts both threads.
Breakdown CountIssuedSlots(const Context& check, const Workload& workload) {
  Breakdown breakdown =
      CountInTurn(check, workload, {"topdown-slots-retired", kIssued, "topdown-fetch-bubbles"});
  std::vector<double>& metrics = breakdown.metrics;
  const double issued = metrics[kBadSpeculation];
  metrics[kBadSpeculation] = issued - metrics[kRetiring];
  metrics.push_back(breakdown.slots - issued - metrics[kFrontend]);
  return breakdown;
}

Breakdown CountMetrics(const Context& check, const Workload& workload) {
  const perf::Recording recording =
      RequireUndisturbed(perf::Count(OpenMetricsGroup(check), [&] { workload.Run(); }));
  return BreakdownOf(workload.name, recording.reading, recording.context_switches);
}

}  // namespace

bool HasMetrics(const Context& check) { return Applies(check, Feature::kTopdownMetrics); }

perf::Attr NamedEvent(const Context& check, const std::string& name) {
  return RawEvent(check, ReadListedEvent(check.core_pmu(), name).config);
}

std::vector<perf::Attr> SlotsAndMetrics(const Context& check) {
  std::vector<perf::Attr> attrs = {NamedEvent(check, "slots")};
  for (const std::string name : kMetricNames) {
    if (attrs.size() > kLevelOne && check.core_pmu().Read("events/" + name).absent()) break;
    attrs.push_back(NamedEvent(check, name));
  }
  return attrs;
}

perf::Group OpenMetricsGroup(const Context& check, perf::Target target) {
  std::vector<perf::Attr> attrs = SlotsAndMetrics(check);
  attrs.front().Pinned();
  attrs.push_back(HardwareEvent(check, PERF_COUNT_HW_CPU_CYCLES));
  attrs.push_back(HardwareEvent(check, PERF_COUNT_HW_INSTRUCTIONS));
  return OpenOrFail(perf::Group::Open(attrs, target), "slots and the listed metrics");
}

Breakdown BreakdownOf(std::string workload, const perf::Reading& reading, std::uint64_t switches,
                      const perf::Reading& before) {
  std::vector<double> counts(reading.values.size());
  for (std::size_t i = 0; i < counts.size(); ++i) {
    counts[i] =
        static_cast<double>(reading.count(i) - (before.values.empty() ? 0 : before.count(i)));
  }
  return {.workload = std::move(workload),
          .slots = counts.front(),
          .metrics = {counts.begin() + 1, counts.end() - 2},
          .cycles = counts[counts.size() - 2],
          .instructions = counts.back(),
          .switches = switches};
}

Breakdown Measure(const Context& check, const Workload& workload) {
  workload.Run();
  if (HasMetrics(check)) return CountMetrics(check, workload);
  if (check.core_pmu().Read("events/topdown-total-slots").known()) {
    return CountIssuedSlots(check, workload);
  }
  return CountInTurn(check, workload, {kMetricNames.begin(), kMetricNames.begin() + kLevelOne});
}

}  // namespace pmuvet::topdown
