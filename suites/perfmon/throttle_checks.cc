// Events that sample faster than the kernel allows.
#include <ctime>

#include "suites/common/host_setting.h"
#include "suites/perfmon/prerequisites.h"

namespace pmuvet::perfmon {
namespace {

constexpr std::uint64_t kBurst = 1000;  // passes; they overflow far more often than a tick allows

// Errata set a floor on some cores.
perf::Attr AtShortestPeriod(perf::Attr attr) {
  std::uint64_t period = 2;
  while (period < 128 && perf::OpenError(attr.Sample(period)) != 0) period *= 4;
  return attr.Sample(period);
}

// For at least four ticks of this thread's own time, at the slowest CONFIG_HZ.
void Repeat(const Work& round) {
  const std::clock_t end = std::clock() + CLOCKS_PER_SEC * 45 / 1000;
  for (int rounds = 0; rounds < 16 || std::clock() < end; ++rounds) round();
}

// The leader's samples from each of its throttle records to the next unthrottle record.
std::vector<std::size_t> SamplesWhileThrottled(const perf::Recording& run) {
  const Samples samples = run.records.SamplesOf(run.ids.front());
  std::vector<std::size_t> spells;
  std::optional<std::size_t> since;
  for (const perf::Throttle& record : run.records.throttles) {
    if (record.id != run.ids.front()) continue;
    if (!record.released) {
      since = since.value_or(record.sequence);
    } else if (const auto start = std::exchange(since, std::nullopt)) {
      spells.push_back(std::ranges::count_if(samples, [&](const perf::Sample& sample) {
        return *start < sample.sequence && sample.sequence < record.sequence;
      }));
    }
  }
  return spells;
}

void ExpectSpells(Context& check, perf::Recorder& recorder, const Work& round,
                  const std::string& how) {
  const Work collected = [&] {
    round();
    recorder.Collect();
  };
  const perf::Recording run =
      RequireUndisturbed(recorder.Record([&] { Repeat(collected); }), {.throttling = true});
  if (run.records.throttles.empty()) throw Disturbed("interrupts were too slow to be throttled");
  const std::vector<std::size_t> spells = SamplesWhileThrottled(run);
  check.Record("spells " + how, spells.size());
  ASSERT_THAT(spells.size(), IsAtLeast(2))
      << As{"stays_throttled", "times that an event was throttled and released " + how, "",
            Layer::kKernel};
  // The sample that goes over the limit is written after the throttle record.
  EXPECT_THAT(spells, Each(IsAtMost(1), check.tolerance("perfmon.stray_samples")))
      << As{"samples_while_throttled", "samples of a throttled event " + how, "", Layer::kKernel};
}

PMUVET_CHECK(.id = "perfmon.sample.throttling",
             .rule =
                 "An event that samples too fast stops until the kernel releases it and then "
                 "samples again, also if it is moved to another counter meanwhile.",
             .source = "Linux kernel/events/core.c:__perf_event_account_interrupt",
             .remedy = "A short period can keep a CPU in NMIs, or silence a profile. Use -F.",
             .kind = Kind::kLive, .after = AfterSampling({"perfmon.schedule.keeps_counts"}),
             .risky = true, .caught = {KernelFault("throttled-events-run-on")}) {
  const perf::Attr branches = AttrOf(check, kBranches);
  RequireGeneralCounters(check, 2);
  const LowSampleRate low_rate;
  // Linux fills counters from the lowest up, and enabling a flexible event leaves pinned ones on.
  const perf::Group below = OpenGroup({branches}, {kBranches.name});
  const perf::Group newcomer = OpenGroup({branches}, {.what = kBranches.name, .pinned = false});
  perf::Recorder recorder =
      OpenRecorder({AtShortestPeriod(branches), AtShortestPeriod(AttrOf(check, kCycles))},
                   {.what = "a short period", .buffers = {.ring_bytes = 64 << 10}});
  const Work burst = [] { PlainLoop().run(kBurst); };
  ExpectSpells(check, recorder, burst, "on its own");
  const Work moving = [&] {
    below.Enable();
    burst();
    below.Disable();
    newcomer.Enable();
    burst();
    newcomer.Disable();
  };
  if (!check.failed()) ExpectSpells(check, recorder, moving, "while others come and go");
}

}  // namespace
}  // namespace pmuvet::perfmon
