#include "suites/topdown/breakdown.h"

namespace pmuvet::topdown {
namespace {

constexpr const char* kIssued = "topdown-slots-issued";

// Each event gets a run of its own, as some cores have too few counters for all of them at once.
// The counts are scaled to the cycles of the first run, except for issued slots: like retired ones,
// they follow the work, however long a busy sibling makes it take.
Breakdown CountInTurn(Context& check, const pipeline::Workload& workload,
                      const std::vector<std::string>& names) {
  const auto width = static_cast<double>(check.expected("topdown.slots_per_cycle").number());
  Breakdown breakdown{.workload = workload.name};
  for (const std::string& name : names) {
    const Attrs attrs = {NamedEvent(check, name), HardwareEvent(check, PERF_COUNT_HW_CPU_CYCLES),
                         HardwareEvent(check, PERF_COUNT_HW_INSTRUCTIONS)};
    const perf::Reading reading = Count(check, attrs, workload, {name}).reading;
    const auto cycles = static_cast<double>(reading.count(1));
    if (breakdown.metrics.empty()) {
      breakdown.cycles = cycles;
      breakdown.instructions = static_cast<double>(reading.count(2));
    }
    const std::uint64_t scale = perf::SysfsPmu(check.core_pmu()).EventScale(name);
    const double to_first_run = name == kIssued ? 1 : breakdown.cycles / cycles;
    breakdown.metrics.push_back(static_cast<double>(reading.count() * scale) * to_first_run);
  }
  breakdown.slots = width * breakdown.cycles;
  return breakdown;
}

// Recovery from a misprediction is left with the backend: with SMT, its event counts both threads.
Breakdown CountIssuedSlots(Context& check, const pipeline::Workload& workload) {
  Breakdown breakdown =
      CountInTurn(check, workload, {"topdown-slots-retired", kIssued, "topdown-fetch-bubbles"});
  std::vector<double>& metrics = breakdown.metrics;
  const double issued = metrics[kBadSpeculation];
  metrics[kBadSpeculation] = issued - metrics[kRetiring];
  metrics.push_back(breakdown.slots - issued - metrics[kFrontend]);
  return breakdown;
}

}  // namespace

perf::Attr NamedEvent(const Context& check, const std::string& name) {
  const std::string path = "events/" + name;
  const Probed<std::string> terms = check.core_pmu().Read(path);
  if (!terms.known()) Block("cannot read " + path + " of the core PMU");
  const std::optional<std::uint64_t> config = perf::SysfsPmu(check.core_pmu()).EventConfig(name);
  if (!config) {
    throw Fatal({.what = path,
                 .expected = "terms that the PMU's formats hold",
                 .observed = *terms,
                 .layer = Layer::kKernel,
                 .code = "event_terms"});
  }
  return RawEvent(check, *config);
}

Attrs SlotsAndMetrics(const Context& check) {
  Attrs attrs = {NamedEvent(check, "slots")};
  for (const std::string name : kMetricNames) {
    if (attrs.size() > kLevelOne && check.core_pmu().Read("events/" + name).absent()) break;
    attrs.push_back(NamedEvent(check, name));
  }
  return attrs;
}

perf::Group OpenMetricsGroup(const Context& check, perf::Target target) {
  Attrs attrs = SlotsAndMetrics(check);
  attrs.push_back(HardwareEvent(check, PERF_COUNT_HW_CPU_CYCLES));
  attrs.push_back(HardwareEvent(check, PERF_COUNT_HW_INSTRUCTIONS));
  return OpenGroup(attrs, {"slots and the listed metrics", target});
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

Breakdown Measure(Context& check, const pipeline::Workload& workload) {
  workload();
  if (HasMetrics(check)) {
    const perf::Recording run = Count(check, OpenMetricsGroup(check), workload);
    return BreakdownOf(workload.name, run.reading, run.context_switches);
  }
  if (check.core_pmu().Read("events/topdown-total-slots").known()) {
    return CountIssuedSlots(check, workload);
  }
  return CountInTurn(check, workload, {kMetricNames.begin(), kMetricNames.begin() + kLevelOne});
}

void ExpectLevelOneFillsSlots(const std::vector<Breakdown>& runs, const Tolerance& share,
                              const std::string& cause) {
  const Breakdown& worst = Furthest(runs, [](const Breakdown& run) {
    return run.LevelOneShare() - std::clamp(run.LevelOneShare(), 1.0, 1 + run.RoundingShare());
  });
  EXPECT_THAT(
      worst.LevelOneShare(),
      IsBetween(1, 1 + worst.RoundingShare(), share).InPercent().Meaning("100.0 % of slots"))
      << As{"level_one_sum", "sum of the level-1 metrics",
            fmt::format("on {}, of {:.0f} slots{}{}", worst.workload, worst.slots,
                        cause.empty() ? "" : "; ", cause)};
}

void ExpectOneSlotAnInstruction(const Context& check, const Breakdown& run,
                                const std::string& cause) {
  EXPECT_THAT(run.metrics.at(kRetiring),
              IsWithinShare(check.tolerance("topdown.retiring_error"), run.instructions))
      << As{"retiring_slots", "retiring slots of " + run.workload, cause};
}

}  // namespace pmuvet::topdown
