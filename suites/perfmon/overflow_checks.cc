// Overflow interrupts.
#include "suites/perfmon/counter_set.h"

namespace pmuvet::perfmon {
namespace {

constexpr const char* kSource = "Intel SDM vol. 3B, the INT flag of IA32_PERFEVTSELx";

// Only one member samples, or its interrupt would serve the others' overflows too. The members
// before it only take their counters, as they do in a CounterSet.
SampledLoop SampleOn(Context& check, const Counter& counter, std::uint64_t periods) {
  Attrs attrs(counter.member + 1, AttrOf(check, kInstructions));
  attrs.back().Sample(kPaced);
  return SampleLoop(check, attrs, PlainLoop().run,
                    {.samples = periods, .events_per_pass = PlainLoop().instructions},
                    {.what = "sampled instructions", .buffers = {.ring_bytes = 32 * 1024}});
}

Counts SampleOnEach(Context& check) {
  constexpr std::uint64_t kPeriods = 10;
  const auto set = CounterSet::OfWorking(check, AttrOf(check, kInstructions), "samples");
  return set.OnEach(kPeriods, [&](const Counter& counter) {
    return SampleOn(check, counter, kPeriods).samples().size();
  });
}

void ExpectOneSampleAPeriod(const Context& check, const Counts& samples) {
  ExpectCounts(samples, check.tolerance("perfmon.sample_count_error"),
               {.high = {"extra_pmis", "more overflow interrupts arrive than periods pass"},
                .low = {"lost_pmis", "some overflow interrupts are lost"},
                .zero = {{"no_pmi", "the counter overflows, but its interrupt never arrives"}}});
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
  constexpr std::uint64_t kPeriods = 100;
  const CounterSet set(AttrOf(check, kInstructions), "samples", 1);
  const SampledLoop run = SampleOn(check, set.counters().front(), kPeriods);
  check.Record("period", run.period);
  check.Record("samples", run.samples().size());
  ExpectOneSampleAPeriod(check,
                         set.OnEach(kPeriods, [&](Counter) { return run.samples().size(); }));
  if (run.samples().empty() && AllZero(SampleOnEach(check))) check.ReportUnusable();
  if (check.failed()) return;
  EXPECT_THAT(ShareOutside(PlainLoop().code, run.samples()),
              IsWithin(check.tolerance("perfmon.stray_samples")))
      << As{"stray_samples", "samples outside the sampled loop",
            fmt::format("as a share of {}: overflow interrupts arrive late", run.samples().size())};
}

PMUVET_CHECK(.id = "perfmon.sample.every_counter",
             .rule = "Each counter raises an interrupt of its own when it overflows.",
             .source = kSource,
             .remedy =
                 "Events that land on this counter will lose their samples. Check whether "
                 "firmware or a hypervisor uses it.",
             .kind = Kind::kLive, .after = {"perfmon.sample.overflow"},
             .caught = {RigFault("counter-never-interrupts")}) {
  const Counts samples = SampleOnEach(check);
  check.Record("counters", samples.size());
  check.Record("worst_error", WorstError(samples));
  ExpectOneSampleAPeriod(check, samples);
}

}  // namespace
}  // namespace pmuvet::perfmon
