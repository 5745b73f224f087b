#pragma once

#include <array>

#include "fixtures/workloads/pipeline.h"
#include "suites/common/suite.h"

namespace pmuvet::topdown {

// In the order of the bytes of PERF_METRICS. Each of the last four is a part of the metric that is
// kLevelOne places before it.
enum Metric { kRetiring, kBadSpeculation, kFrontend, kBackend, kHeavyOperations };
inline constexpr std::size_t kLevelOne = 4;

// As sysfs names them.
inline constexpr std::array kMetricNames = {
    "topdown-retiring",  "topdown-bad-spec",      "topdown-fe-bound",  "topdown-be-bound",
    "topdown-heavy-ops", "topdown-br-mispredict", "topdown-fetch-lat", "topdown-mem-bound"};

// A metric's byte counts steps of this many in all slots.
inline constexpr double kSteps = 255;

// Where the issue slots of one run went.
struct Breakdown {
  double Share(std::size_t metric) const { return metrics.at(metric) / slots; }
  double LevelOneShare() const { return Share(0) + Share(1) + Share(2) + Share(3); }
  // At a context switch the driver adds each metric's growth and drops its shrinkage, so rounding
  // accumulates upwards: about a step a switch at first, and far less later.
  double RoundingShare() const { return static_cast<double>(std::min(switches, 10UL)) / kSteps; }

  std::string workload;
  double slots = 0;
  std::vector<double> metrics;  // slots, by Metric; 4 or 8 of them
  double cycles = 0;
  double instructions = 0;
  std::uint64_t switches = 0;  // context switches that saved and restored the metrics
};

inline bool HasMetrics(const Context& check) { return Applies(check, Feature::kTopdownMetrics); }

// The event that a file of the core PMU's events folder describes.
perf::Attr NamedEvent(const Context& check, const std::string& name);

// Slots, then every listed metric.
Attrs SlotsAndMetrics(const Context& check);

// Those, then cycles and instructions, pinned. For a core with PERF_METRICS.
perf::Group OpenMetricsGroup(const Context& check, perf::Target target = {});

// What such a group counted, since `before` if that is given.
Breakdown BreakdownOf(std::string workload, const perf::Reading& reading, std::uint64_t switches,
                      const perf::Reading& before = {});

// Runs the workload once to warm it, and then measures it, by whatever means the core has. Without
// PERF_METRICS, the slots are the cycles times the model's width.
Breakdown Measure(Context& check, const pipeline::Workload& workload);

// The level-1 metrics add up to all slots, in the run that is furthest from that.
void ExpectLevelOneFillsSlots(const std::vector<Breakdown>& runs, const Tolerance& share,
                              const std::string& cause = "");
// Of a workload whose instructions take one slot each. `cause` is what a miss would mean.
void ExpectOneSlotAnInstruction(const Context& check, const Breakdown& run,
                                const std::string& cause);

}  // namespace pmuvet::topdown
