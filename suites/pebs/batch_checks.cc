// The multi-record buffer: that it holds records back, how many, and that none is lost on the way.
#include <sched.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <iterator>

#include "fixtures/measure/open.h"
#include "fixtures/measure/undisturbed.h"
#include "suites/common/invariants.h"
#include "suites/common/needs.h"
#include "suites/pebs/sampler.h"

namespace pmuvet::pebs {
namespace {

constexpr const char* kThresholdSource = "arch/x86/events/intel/ds.c:pebs_update_threshold";
constexpr const char* kBatchRemedy =
    "Stop other programs' precise events on this CPU, as they change the threshold for all. If it "
    "persists, update the microcode.";

// A header and the IP; with the pass, also the registers' ABI and one register.
constexpr std::uint64_t kSampleBytes = 16;
constexpr std::uint64_t kSampleBytesWithPass = 32;

// What reached the ring while the loop ran, with nothing asking the kernel to drain.
struct Arrival {
  std::uint64_t samples = 0;
  bool switched = false;  // a context switch drains too
};

Arrival Watch(const perf::Recorder& recorder, const SiteLoop& loop, std::uint64_t passes) {
  const std::uint64_t switches = perf::ContextSwitches();
  const std::uint64_t head = recorder.ring().head();
  loop.Run(passes);
  const std::uint64_t bytes = recorder.ring().head() - head;
  return {bytes / kSampleBytes, perf::ContextSwitches() != switches};
}

// The same over those of several stretches that no context switch cut, for a run that is too long
// to escape them all.
Arrival WatchInStretches(const perf::Recorder& recorder, const SiteLoop& loop, std::uint64_t passes,
                         std::uint64_t stretches) {
  Arrival all, quiet{.switched = true};
  for (; stretches > 0; --stretches) {
    const std::uint64_t length = passes / stretches;
    passes -= length;
    const Arrival arrival = Watch(recorder, loop, length);
    all = {all.samples + arrival.samples, all.switched || arrival.switched};
    if (!arrival.switched) quiet = {quiet.samples + arrival.samples, false};
  }
  return quiet.switched ? all : quiet;
}

Findings JudgeHeld(const std::string& what, Arrival arrival) {
  if (arrival.samples == 0) return {};
  if (arrival.switched) throw Disturbed("a context switch drained the buffer");
  return {{what, "0", std::to_string(arrival.samples), Layer::kSilicon,
           "another program's precise event on this CPU would explain it too"}};
}

// The last record may be late, and its interrupt may not have come yet.
Findings JudgeDelivered(const std::string& what, Arrival arrival, std::uint64_t periods) {
  if (arrival.samples + 2 >= periods) return {};
  return {{what, fmt::format("about {}", periods), std::to_string(arrival.samples)}};
}

BatchSize BatchOf(const Context& check, const Sampler& sampler, bool with_registers) {
  // On some hybrid parts CPUID gives fewer counters than the P-core has.
  const unsigned general =
      std::max<unsigned>(std::popcount(GeneralCounters(check.cpu())), sampler.counters());
  const unsigned fixed = std::max<unsigned>(std::bit_width(FixedCounters(check.cpu())), 4);
  return ExpectedBatch(sampler.traits(), with_registers, general + fixed);
}

// The size of a batch that no context switch cut short; 0 if the buffer filled in silence.
std::uint64_t MeasureBatch(const Sampler& sampler, const perf::Attr& attr,
                           std::uint64_t sample_bytes, BatchSize expected) {
  constexpr int kMostTries = 12;
  perf::Recorder recorder = Sampler::Open({attr});
  for (int tries = 0; tries < kMostTries; ++tries) {
    sched_yield();  // for a whole time slice
    std::uint64_t batch = 0;
    const perf::Recording recording = RequireUndisturbed(recorder.Record([&] {
      const std::uint64_t head = recorder.ring().head();
      for (std::uint64_t periods = 0; batch == 0 && periods < 2 * expected.most; ++periods) {
        sampler.loop().Run(attr.raw.sample_period);
        batch = (recorder.ring().head() - head) / sample_bytes;
      }
    }));
    if (recording.context_switches == 0 || batch >= expected.least) return batch;
  }
  throw Disturbed("context switches cut every batch short");
}

std::uint64_t PmiCount(int cpu) {
  std::ifstream file("/proc/interrupts");
  const auto count = ParsePmiCount({std::istreambuf_iterator<char>(file), {}}, cpu);
  if (!count) Skip("/proc/interrupts does not show this CPU's PMIs");
  return *count;
}

PMUVET_CHECK(.id = "pebs.batch.held_until_read",
             .rule = "Records wait in the buffer, and read() delivers them all.",
             .source = "arch/x86/events/intel/core.c:intel_pmu_read_event", .remedy = kBatchRemedy,
             .kind = Kind::kLive, .needs = {needs::Pebs()},
             .after = {"pebs.batch.interrupts", "pebs.sample.count"},
             .caught = {RigFault("pebs-threshold-low")}) {
  constexpr std::uint64_t kRecords = 40;
  const Sampler sampler(check);
  const Source source = sampler.Primary();
  const std::uint64_t period = sampler.BatchedPeriod();
  const std::uint64_t passes = PassesFor(kRecords, period);
  check.Report(check.Retry([&] {
    perf::Recorder recorder = Sampler::Open({sampler.Precise(source, period)});
    Arrival early;
    std::uint64_t after_read = 0;
    sched_yield();
    perf::Recording recording = RequireUndisturbed(recorder.Record([&] {
      early = Watch(recorder, sampler.loop(), passes);
      recorder.group().Read();
      after_read = recorder.ring().head() / kSampleBytes;
    }));
    Findings findings = JudgeHeld("samples delivered before read()", early);
    if (!findings.empty()) return findings;
    Stream stream = sampler.StreamOf(source, recording);
    stream.name += " that read() delivered";
    stream.samples.resize(std::min<std::size_t>(after_read, stream.samples.size()));
    return sampler.JudgeCount(stream, {passes, period});
  }));
}

PMUVET_CHECK(.id = "pebs.batch.single_on_request",
             .rule = "An event that asks to be woken for each sample gets each record at once.",
             .source = kThresholdSource, .remedy = kRecordRemedy, .kind = Kind::kLive,
             .needs = {needs::Pebs()},
             .after = AfterCounting({"pebs.sample.count", "pebs.ip.exact"}),
             .caught = {RigFault("pebs-single-threshold-ignored")}) {
  constexpr std::uint64_t kRecords = 16;
  const Sampler sampler(check);
  const Source source = sampler.Primary();
  const std::uint64_t period = sampler.SingleRecordPeriod();
  const std::uint64_t passes = PassesFor(kRecords, period);
  perf::Attr attr = sampler.Precise(source, period);
  attr.raw.wakeup_events = 1;
  perf::Recorder recorder = Sampler::Open({attr});
  Arrival arrival;
  const perf::Recording recording = RequireUndisturbed(
      recorder.Record([&] { arrival = Watch(recorder, sampler.loop(), passes); }));
  Findings findings = JudgeDelivered("samples delivered at once", arrival, kRecords);
  if (findings.empty()) {
    findings = sampler.Judge(sampler.StreamOf(source, recording), source, {passes, period});
  }
  check.Report(findings);
}

PMUVET_CHECK(.id = "pebs.batch.threshold",
             .rule = "The interrupt comes when the buffer is all but full, at each record size.",
             .source = kThresholdSource, .remedy = kBatchRemedy, .kind = Kind::kLive,
             .needs = {needs::Pebs()},
             .after = AfterCounting({"pebs.sample.count", "pebs.batch.held_until_read"}),
             .caught = {RigFault("pebs-threshold-halved")}) {
  const Sampler sampler(check);
  const Source source = sampler.Primary();
  const auto judge = [&](const std::string& name, bool with_registers) {
    const BatchSize expected = BatchOf(check, sampler, with_registers);
    const std::uint64_t period = sampler.FillingPeriod(expected.least);
    const perf::Attr attr =
        with_registers ? sampler.WithPass(source, period) : sampler.Precise(source, period);
    const std::uint64_t batch =
        MeasureBatch(sampler, attr, with_registers ? kSampleBytesWithPass : kSampleBytes, expected);
    check.Record(name, batch);
    check.Report(
        JudgeBatch(with_registers ? "records with registers in a batch" : "records in a batch",
                   batch, expected));
  };
  judge("batch", false);
  if (sampler.traits().adaptive()) judge("batch_with_registers", true);
}

PMUVET_CHECK(.id = "pebs.batch.interrupts",
             .rule = "Batched samples cost a small fraction of an interrupt each.",
             .source = kThresholdSource, .remedy = kBatchRemedy, .kind = Kind::kLive,
             .needs = {needs::Pebs()}, .after = {"pebs.sample.count", "pebs.batch.eligibility"},
             .caught = {RigFault("pebs-interrupts-always")}) {
  constexpr std::uint64_t kRecords = 400;
  const Sampler sampler(check);
  const Source source = sampler.Primary();
  const std::uint64_t period = sampler.BatchedPeriod(Sampler::kShortPeriod);
  perf::Recorder recorder = Sampler::Open({sampler.Precise(source, period)});
  const std::uint64_t before = PmiCount(check.cpu().number);
  // Throttling is the very symptom here.
  const std::size_t samples =
      RequireUndisturbed(recorder.Record([&] { sampler.loop().Run(PassesFor(kRecords, period)); }),
                         {.throttling = true})
          .records.samples.size();
  const std::uint64_t interrupts = PmiCount(check.cpu().number) - before;
  check.Record("samples", samples);
  check.Record("interrupts", interrupts);
  const Tolerance most = check.tolerance("pebs.interrupts_per_sample");
  const double share = static_cast<double>(interrupts) / static_cast<double>(samples);
  Findings findings;
  most.Hold(
      share,
      {"interrupts a sample", fmt::format("at most {}", most.bound), fmt::format("{:.3f}", share),
       Layer::kSilicon, fmt::format("{} for {} samples", interrupts, samples)},
      findings);
  check.Report(findings);
}

PMUVET_CHECK(.id = "pebs.batch.no_gap",
             .rule = "Across several full batches, no record is missing and none is doubled.",
             .source = "arch/x86/events/intel/ds.c:intel_pmu_drain_pebs_icl",
             .remedy = kRecordRemedy, .kind = Kind::kLive, .needs = {needs::Pebs()},
             .after = AfterCounting({"pebs.sample.count", "pebs.payload.registers"}),
             .caught = {RigFault("pebs-drops-batch-end")}) {
  constexpr std::uint64_t kBatches = 3;
  const Sampler sampler(check);
  const Source source = sampler.Primary();
  const std::uint64_t period = sampler.BatchedPeriod(Sampler::kShortPeriod);
  perf::Attr attr = sampler.WithPass(source, period);
  attr.raw.context_switch = 1;
  const std::uint64_t records = kBatches * BatchOf(check, sampler, true).most + 20;
  const Stream stream = sampler.Sample(source, attr, records);
  const Tolerance delay = check.tolerance("pebs.record_delay");
  Findings findings = JudgeNoGap(stream, period, delay);
  // Records that are missing at the end leave no gap.
  if (findings.empty()) findings = sampler.JudgeCount(stream, {PassesFor(records, period), period});
  const std::vector<double> spacings = Spacings(stream);
  if (!spacings.empty()) {
    check.Record("longest_delay",
                 *std::max_element(spacings.begin(), spacings.end()) - static_cast<double>(period));
  }
  check.Report(findings);
}

PMUVET_CHECK(.id = "pebs.batch.mixed_modes",
             .rule =
                 "Batching stops while a single-record event shares the CPU, returns afterwards, "
                 "and loses no sample.",
             .source = kThresholdSource, .remedy = kBatchRemedy, .kind = Kind::kLive,
             .needs = {needs::Pebs()},
             .after = AfterCounting({"pebs.sample.count", "pebs.batch.held_until_read",
                                     "pebs.batch.single_on_request"}),
             .caught = {RigFault("pebs-shared-threshold-ignored")}) {
  constexpr std::uint64_t kRecords = 8;
  const Sampler sampler(check);
  sampler.RequireCounters(2);
  const Source source = sampler.Primary();
  const std::uint64_t period = sampler.SingleRecordPeriod();
  const std::uint64_t passes = PassesFor(kRecords, period);
  perf::Attr single = sampler.Precise(source, Sampler::kIdlePeriod);
  single.raw.wakeup_events = 1;
  check.Report(check.Retry([&] {
    perf::Recorder recorder = Sampler::Open({sampler.Precise(source, period)});
    const perf::Group other = OpenOrFail(perf::Group::Open({single}), "a single-record event");
    Arrival beside, after;
    const perf::Recording recording = RequireUndisturbed(recorder.Record([&] {
      sampler.loop().Run(passes);  // these are still in the buffer when the threshold changes
      RequireUndisturbed(perf::Count(other, [&] {
        recorder.group().Read();
        beside = Watch(recorder, sampler.loop(), passes);
      }));
      // The driver raises the threshold again only when it next starts a precise event.
      recorder.group().Disable();
      sched_yield();
      recorder.group().Enable();
      after = WatchInStretches(recorder, sampler.loop(), passes, kRecords);
    }));
    Findings findings =
        JudgeDelivered("samples delivered at once beside a single-record event", beside, kRecords);
    if (findings.empty()) findings = JudgeHeld("samples delivered at once afterwards", after);
    if (!findings.empty()) return findings;
    return sampler.Judge(sampler.StreamOf(source, recording), source, {3 * passes, period, 3});
  }));
}

}  // namespace
}  // namespace pmuvet::pebs
