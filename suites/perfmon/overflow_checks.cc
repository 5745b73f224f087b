// Overflow interrupts.
#include "fixtures/measure/open.h"
#include "fixtures/measure/pace.h"
#include "fixtures/measure/undisturbed.h"
#include "suites/perfmon/counter_set.h"
#include "suites/perfmon/live_oracles.h"

namespace pmuvet::perfmon {
namespace {

constexpr const char* kSource = "Intel SDM vol. 3B, the INT flag of IA32_PERFEVTSELx";

SamplingPlan Plan(const Context& check, std::uint64_t samples) {
  const CountedLoop loop = PlainLoop();
  return PlanSampling(
      AttrOf(check, kInstructions), loop.run,
      {.samples = samples, .events_per_pass = loop.instructions, .attempt = check.attempt()});
}

// Only one member samples, or its interrupt would serve the others' overflows too. The members
// before it only take their counters, as they do in a CounterSet.
std::vector<perf::Sample> SampleOn(const Context& check, std::size_t member,
                                   const SamplingPlan& plan) {
  std::vector<perf::Attr> attrs(member + 1, AttrOf(check, kInstructions));
  attrs.front().Pinned();
  attrs.back().Sample(plan.period);
  constexpr std::size_t kRingBytes = 32 * 1024;
  perf::Recorder recorder =
      OpenOrFail(perf::Recorder::Open(attrs, {.ring_bytes = kRingBytes}), "sampled instructions");
  return RequireUndisturbed(recorder.Record([&] { PlainLoop().run(plan.passes); })).records.samples;
}

Tallies SampleOnEach(Context& check) {
  constexpr std::int64_t kSamples = 10;
  const std::vector<bool> sound = SoundCounters(check);
  const CounterSet set(AttrOf(check, kInstructions), "samples");
  const SamplingPlan plan = Plan(check, kSamples);
  Tallies samples;
  for (std::size_t member = 0; member < set.size(); ++member) {
    samples.push_back(set.TallyOf(member, kSamples, SampleOn(check, member, plan).size()));
  }
  return OfSound(sound, samples);
}

PMUVET_CHECK(.id = "perfmon.sample.overflow",
             .rule = "Sampling a known loop gives one sample a period, with addresses in the loop.",
             .source = kSource,
             .remedy =
                 "Profilers will get no samples, or wrong ones. Check the PMI row of "
                 "/proc/interrupts, and whether firmware or a hypervisor swallows NMIs.",
             .kind = Kind::kLive,
             .after = {"perfmon.width.carry", "perfmon.filter.user_only",
                       "perfmon.counters.one_width"},
             .unit = "the overflow interrupt", .caught = {RigFault("pmi-never-arrives")}) {
  constexpr std::int64_t kSamples = 100;
  const CounterSet set(AttrOf(check, kInstructions), "samples", 1);
  const SamplingPlan plan = Plan(check, kSamples);
  const std::vector<perf::Sample> samples = SampleOn(check, 0, plan);
  check.Record("period", plan.period);
  check.Record("samples", samples.size());
  Findings findings = JudgeSampleCounts({set.TallyOf(0, kSamples, samples.size())},
                                        check.tolerance("perfmon.sample_count_error"));
  if (findings.empty()) {
    findings =
        JudgeSampleAddresses(samples, PlainLoop().code, check.tolerance("perfmon.stray_samples"));
  }
  check.Report(findings);
  if (samples.empty() && AllZero(SampleOnEach(check))) check.ReportUnusable();
}

PMUVET_CHECK(.id = "perfmon.sample.every_counter",
             .rule = "Each counter raises an interrupt of its own when it overflows.",
             .source = kSource,
             .remedy =
                 "Events that land on this counter will lose their samples. Check whether "
                 "firmware or a hypervisor uses it.",
             .kind = Kind::kLive, .after = {"perfmon.sample.overflow"},
             .caught = {RigFault("counter-never-interrupts")}) {
  const Tallies samples = SampleOnEach(check);
  check.Record("counters", samples.size());
  check.Record("worst_error", WorstError(samples));
  check.Report(JudgeSampleCounts(samples, check.tolerance("perfmon.sample_count_error")));
}

}  // namespace
}  // namespace pmuvet::perfmon
