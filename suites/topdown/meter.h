#pragma once

#include <string>
#include <vector>

#include "fixtures/check/context.h"
#include "fixtures/perf/event.h"
#include "suites/topdown/breakdown.h"
#include "suites/topdown/workloads.h"

// Measures a Breakdown on the check's CPU.
namespace pmuvet::topdown {

bool HasMetrics(const Context& check);

// The event that a file of the core PMU's events folder describes.
perf::Attr NamedEvent(const Context& check, const std::string& name);

// Slots, then every listed metric.
std::vector<perf::Attr> SlotsAndMetrics(const Context& check);

// Those, then cycles and instructions, pinned. For a core with PERF_METRICS.
perf::Group OpenMetricsGroup(const Context& check, perf::Target target = {});

// What such a group counted, since `before` if that is given.
Breakdown BreakdownOf(std::string workload, const perf::Reading& reading, std::uint64_t switches,
                      const perf::Reading& before = {});

// Runs the workload once to warm it, and then measures it, by whatever means the core has. Without
// PERF_METRICS, the slots are the cycles times the model's width.
Breakdown Measure(const Context& check, const Workload& workload);

}  // namespace pmuvet::topdown
