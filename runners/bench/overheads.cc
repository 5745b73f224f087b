#include <algorithm>
#include <array>
#include <chrono>
#include <limits>

#include "fixtures/perf/sysfs_pmu.h"
#include "fixtures/workloads/loops.h"
#include "runners/bench/benchmarks.h"
#include "runners/bench/pmu.h"

namespace pmuvet::cost {
namespace {

// With 32 branch records each, they still fit in the ring that any user may map.
constexpr std::uint64_t kSamplesPerRun = 400;
// A record that causes no interrupt is so cheap that it must come this much more often to show.
constexpr double kMultiRecordDensity = 10;
constexpr std::uint64_t kTracedPasses = 100'000;
constexpr std::size_t kTraceBytes = std::size_t{256} << 10;
constexpr int kAttempts = 5;

struct Timed {
  perf::Recording recording;
  double nanoseconds = 0;
};

// The time includes stopping the event, which is when the kernel empties a PEBS buffer.
Timed TimeUndisturbed(perf::Recorder& recorder, std::uint64_t passes) {
  using Clock = std::chrono::steady_clock;
  for (int attempt = 1;; ++attempt) {
    Timed timed;
    timed.recording = recorder.Record([&] {
      const auto start = Clock::now();
      PlainLoop().run(passes);
      recorder.group().Disable();
      timed.nanoseconds = std::chrono::duration<double, std::nano>(Clock::now() - start).count();
    });
    const std::optional<std::string> why = perf::Disturbance(timed.recording);
    if (!why) return timed;
    if (attempt == kAttempts) throw std::runtime_error(*why);
  }
}

// In the order of Sampler.
constexpr std::array kFeatures = {"perf events", "overflow sampling", "PEBS", "multi-record PEBS"};

// All but the period.
perf::Attr AttrOf(Sampler sampler, bool branch_records, const std::string& feature) {
  if (sampler == Sampler::kTimer) return perf::Attr::Software(PERF_COUNT_SW_TASK_CLOCK);
  perf::Attr attr = CyclesFor(feature);
  if (branch_records) attr.Branches(PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER);
  if (sampler == Sampler::kInterrupt) return attr;
  // POWER accepts a precise event, and samples it like any other.
  if (perf::SysfsPmu(CorePmuFor(feature)).Capability("max_precise") == 0) throw Missing(feature);
  // Any wake-up count makes the driver take an interrupt for each record; this one is not reached.
  if (sampler == Sampler::kSingleRecordPebs) {
    attr.raw.wakeup_events = std::numeric_limits<std::int32_t>::max();
  }
  return attr.Precise(1);
}

// Whether the hardware holds a few samples back until the event stops.
bool HoldsRecordsBack(perf::Attr attr, const Pace& pace, const std::string& feature) {
  const SamplingPlan plan = PlanSampling(pace, MaxSampleRate(), {.samples = 5});
  perf::Recorder recorder = OpenOrFail(perf::Recorder::Open({attr.Sample(plan.period)}), feature);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {  // a context switch empties the buffer
    const std::uint64_t head = recorder.ring().head();
    bool held_back = false;
    const perf::Recording recording = recorder.Record([&] {
      PlainLoop().run(plan.passes);
      held_back = recorder.ring().head() == head;
    });
    if (held_back && recording.records.samples.size() > 1) return true;
  }
  return false;
}

}  // namespace

void SampleLoop(benchmark::State& state, Sampler sampler, bool branch_records) {
  std::string feature = kFeatures.at(static_cast<std::size_t>(sampler));
  if (branch_records) feature += " with branch records";
  perf::Attr attr = AttrOf(sampler, branch_records, feature);
  perf::Recorder counting =
      OpenOrFail(perf::Recorder::Open({attr.Counting()}, {.ring_bytes = 1}), feature);
  Pace pace = MeasurePace(attr, PlainLoop().run);
  if (sampler == Sampler::kMultiRecordPebs) {
    if (!HoldsRecordsBack(attr, pace, feature)) {
      throw Missing(feature + " (the kernel takes each record at once)");
    }
    pace.seconds_per_pass *= kMultiRecordDensity;
  }
  const SamplingPlan plan = PlanSampling(pace, MaxSampleRate(), {.samples = kSamplesPerRun});
  perf::Recorder sampling = OpenOrFail(perf::Recorder::Open({attr.Sample(plan.period)}), feature);

  std::vector<double> costs;
  std::vector<double> counts;
  std::size_t deepest = 0;
  for ([[maybe_unused]] auto iteration : state) {
    const double without = TimeUndisturbed(counting, plan.passes).nanoseconds;
    const Timed with = TimeUndisturbed(sampling, plan.passes);
    const std::vector<perf::Sample>& samples = with.recording.records.samples;
    if (samples.empty()) throw std::runtime_error("no sample arrived; 'pmuvet run' may say why");
    counts.push_back(static_cast<double>(samples.size()));
    costs.push_back((with.nanoseconds - without) / counts.back());
    for (const perf::Sample& sample : samples) deepest = std::max(deepest, sample.branches.size());
  }
  if (branch_records && deepest == 0) throw Missing(feature + " (the samples hold no branches)");
  state.counters["ns_per_sample"] = Median(costs);
  state.counters["samples"] = Median(counts);
  state.counters["period"] = static_cast<double>(plan.period);
  if (branch_records) state.counters["branches"] = static_cast<double>(deepest);
}

void TraceLoop(benchmark::State& state) {
  const std::string feature = "Intel PT";
  if (!ThisSystem().pmus.contains("intel_pt")) throw Missing(feature);
  const perf::Attr pt(PmuType(ThisSystem().pmus.at("intel_pt")), 0);
  // With no configuration the driver traces branches, and adds no timing packets.
  perf::Recorder tracing =
      OpenOrFail(perf::Recorder::Open({pt}, {.ring_bytes = 1, .aux_bytes = kTraceBytes}), feature);
  perf::Recorder idle = OpenOrFail(
      perf::Recorder::Open({perf::Attr::Software(PERF_COUNT_SW_DUMMY)}, {.ring_bytes = 1}),
      feature);

  std::vector<double> slowdowns;
  std::vector<double> sizes;
  for ([[maybe_unused]] auto iteration : state) {
    const double without = TimeUndisturbed(idle, kTracedPasses).nanoseconds;
    const Timed with = TimeUndisturbed(tracing, kTracedPasses);
    const perf::Bytes& trace = with.recording.trace;
    if (trace.empty()) throw std::runtime_error("the trace is empty; 'pmuvet run' may say why");
    slowdowns.push_back(with.nanoseconds / without);
    sizes.push_back(static_cast<double>(trace.size()));
  }
  state.counters["slowdown"] = Median(slowdowns);
  state.counters["trace_bytes"] = Median(sizes);
}

}  // namespace pmuvet::cost
