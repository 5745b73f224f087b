// One precise event: how many samples it gives, and what each of them says.
#include <algorithm>
#include <cerrno>

#include "fixtures/machine/fields.h"
#include "fixtures/measure/open.h"
#include "fixtures/measure/undisturbed.h"
#include "fixtures/perf/user_page.h"
#include "suites/common/driver_facts.h"
#include "suites/common/needs.h"
#include "suites/pebs/sampler.h"

namespace pmuvet::pebs {
namespace {

constexpr const char* kRecordFormat = "Intel SDM vol. 3B, PEBS record formats";
constexpr std::uint64_t kSamples = 40;

PMUVET_CHECK(.id = "pebs.sample.count",
             .rule = "A precise event gives one sample for each period of a known workload.",
             .source = "Intel SDM vol. 3B, processor event-based sampling",
             .remedy =
                 "Precise profiles will miss samples. Update the microcode. A guest gets no "
                 "records while its host uses PEBS.",
             .kind = Kind::kLive, .needs = {needs::Pebs()},
             .after = AfterCounting({"pebs.open.precise_levels", "perfmon.sample.overflow"}),
             .unit = "PEBS", .caught = {RigFault("pebs-drops-tenth")}) {
  constexpr std::uint64_t kCounted = 200;
  const Sampler sampler(check);
  const Source source = sampler.Primary();
  const std::uint64_t period = sampler.BatchedPeriod();
  const Stream stream = sampler.Sample(source, sampler.Precise(source, period), kCounted);
  if (stream.samples.empty()) check.ReportUnusable();
  check.Report(sampler.JudgeCount(stream, {PassesFor(kCounted, period), period}));
}

PMUVET_CHECK(.id = "pebs.ip.exact",
             .rule = "With precise_ip 2, each sample is at the instruction that raised the event.",
             .source = kRecordFormat, .remedy = kRecordRemedy, .kind = Kind::kLive,
             .needs = {needs::Pebs()}, .after = {"pebs.sample.count"},
             .caught = {RigFault("pebs-ip-late")}) {
  const Sampler sampler(check);
  const Source source = sampler.Primary();
  if (sampler.traits().has_eventing_ip()) {
    const perf::Attr attr = sampler.Precise(source, sampler.BatchedPeriod());
    const Stream stream = sampler.Sample(source, attr, kSamples);
    check.Report(sampler.JudgeSite(stream, source));
    return check.Report(JudgeExactFlag(stream, true));
  }
  // The kernel rewinds through the LBR, and flags the samples for which that worked.
  perf::Attr attr = sampler.Precise(source, sampler.SingleRecordPeriod()).Precise(2);
  attr.raw.wakeup_events = 1;
  Stream stream = sampler.Sample(source, attr, kSamples);
  std::erase_if(stream.samples, [](const perf::Sample& sample) { return !sample.exact_ip(); });
  check.Report(
      JudgeSite(stream, (sampler.loop().*source.site).ip, check.tolerance("pebs.stray_samples")));
}

PMUVET_CHECK(.id = "pebs.ip.next",
             .rule = "With precise_ip 1, each sample is at the instruction after the event.",
             .source = kRecordFormat, .remedy = kRecordRemedy, .kind = Kind::kLive,
             .needs = {needs::Pebs()}, .after = {"pebs.sample.count"},
             .caught = {RigFault("pebs-next-ip-early")}) {
  const Sampler sampler(check);
  sampler.RequireRegisters();
  const Source source = sampler.Primary();
  const perf::Attr attr = sampler.Precise(source, sampler.BatchedPeriod()).Precise(1);
  const Stream stream = sampler.Sample(source, attr, kSamples);
  check.Report(
      JudgeSite(stream, (sampler.loop().*source.site).next, check.tolerance("pebs.stray_samples")));
  check.Report(JudgeExactFlag(stream, false));
}

PMUVET_CHECK(.id = "pebs.sample.precise_distribution",
             .rule = "With precise distribution, samples are exactly one period apart.",
             .source = "Intel SDM vol. 3B, PDist: precise distribution", .remedy = kRecordRemedy,
             .kind = Kind::kLive, .needs = {needs::Pebs()},
             .after = AfterCounting({"pebs.sample.count", "pebs.payload.registers",
                                     "pebs.open.precise_levels", "perfmon.driver.knows_model"}),
             .caught = {RigFault("pebs-pdist-late")}) {
  if (check.expected("pebs.precise_distribution").number() == 0) {
    Skip("this core has no precise distribution for branches");
  }
  const Sampler sampler(check);
  const Source source = sampler.Primary();
  const std::uint64_t period = sampler.BatchedPeriod();
  const perf::Attr attr = sampler.WithPass(source, period).Precise(3);
  check.Report(JudgeExactSpacing(sampler.Sample(source, attr, kSamples), period));
}

PMUVET_CHECK(.id = "pebs.payload.registers",
             .rule = "A sample's registers are those of the moment of its event.",
             .source = kRecordFormat, .remedy = kRecordRemedy, .kind = Kind::kLive,
             .needs = {needs::Pebs()}, .after = {"pebs.sample.count"},
             .caught = {RigFault("pebs-registers-swapped")}) {
  const Sampler sampler(check);
  sampler.RequireRegisters();
  const Source source = sampler.Primary();
  const perf::Attr attr =
      sampler.Precise(source, sampler.BatchedPeriod()).InterruptRegisters(SiteLoop::kPlanted);
  check.Report(JudgeRegisters(sampler.Sample(source, attr, kSamples),
                              &perf::Sample::interrupt_registers, SiteLoop::kPlanted,
                              Layer::kSilicon));
}

PMUVET_CHECK(.id = "pebs.payload.user_registers",
             .rule = "A sample's user registers are those of its event, not those of the drain.",
             .source = "arch/x86/events/intel/core.c:intel_pmu_large_pebs_flags",
             .remedy = "Ask for PERF_SAMPLE_REGS_INTR as well (perf record --intr-regs).",
             .kind = Kind::kLive, .needs = {needs::Pebs()}, .after = {"pebs.payload.registers"}) {
  const Sampler sampler(check);
  sampler.RequireRegisters();
  const Source source = sampler.Primary();
  const perf::Attr attr =
      sampler.Precise(source, sampler.BatchedPeriod()).UserRegisters(SiteLoop::kPlanted);
  Findings findings =
      JudgeRegisters(sampler.Sample(source, attr, kSamples), &perf::Sample::user_registers,
                     SiteLoop::kPlanted, Layer::kKernel);
  // The driver has separate code for the two.
  for (Finding& finding : findings) {
    finding.what += sampler.traits().adaptive() ? " of adaptive records" : " of fixed records";
  }
  check.Report(findings);
}

PMUVET_CHECK(.id = "pebs.payload.xmm",
             .rule = "A sample's XMM registers are those of the moment of its event.",
             .source = kRecordFormat, .remedy = kRecordRemedy, .kind = Kind::kLive,
             .needs = {needs::Pebs()}, .after = {"pebs.sample.count"},
             .caught = {RigFault("pebs-xmm-swapped")}) {
  constexpr std::uint64_t kSingleSamples = 10;
  const Sampler sampler(check);
  if (!sampler.traits().adaptive()) Skip("only adaptive records can hold XMM registers");
  constexpr std::uint64_t kXmmGroup = 2;
  if ((Read(check.cpu(), "pebs.group_vector"_field).value_or(kXmmGroup) & kXmmGroup) == 0) {
    Skip("CPUID offers no XMM registers in records");
  }
  const Source source = sampler.Primary();
  const perf::Attr attr = sampler.Precise(source, sampler.SingleRecordPeriod())
                              .InterruptRegisters(SiteLoop::kPlantedXmm);
  if (perf::OpenError(attr) == EINVAL) {
    const char* kind = sampler.traits().architectural() ? "architectural" : "adaptive";
    return check.Report(JudgeErrno(fmt::format("XMM registers in {} records", kind), 0, EINVAL));
  }
  check.Report(JudgeRegisters(sampler.Sample(source, attr, kSingleSamples),
                              &perf::Sample::interrupt_registers, SiteLoop::kPlantedXmm,
                              Layer::kSilicon));
}

PMUVET_CHECK(.id = "pebs.payload.address",
             .rule = "A sample of a load or a store has the very address that it touched.",
             .source = "Intel SDM vol. 3B, PEBS data address profiling", .remedy = kRecordRemedy,
             .kind = Kind::kLive, .needs = {needs::Pebs()}, .after = {"pebs.payload.registers"},
             .caught = {RigFault("pebs-address-stale")}) {
  const Sampler sampler(check);
  if (!sampler.traits().has_eventing_ip()) Skip("format 1 has addresses only for load latency");
  const SiteLoop& loop = sampler.loop();
  const auto sample = [&](const Source& source) {
    return sampler.Sample(
        source, sampler.WithPass(source, sampler.BatchedPeriod(), PERF_SAMPLE_ADDR), kSamples);
  };
  const Stream loads = sample(sampler.Loads());
  const Stream stores = sample(sampler.Stores());
  const Expected* stated = check.Find("pebs.data_addresses");
  const bool demanded = stated != nullptr && stated->number() != 0;
  if (!demanded && !loads.samples.empty() &&
      std::ranges::none_of(loads.samples, &perf::Sample::address)) {
    Skip("the records hold no address, and the model's file does not say that they should");
  }
  check.Report(
      JudgeDataAddresses(loads, [&](std::uint64_t pass) { return loop.LoadAddress(pass); }));
  check.Report(
      JudgeDataAddresses(stores, [&](std::uint64_t pass) { return loop.StoreAddress(pass); }));
}

PMUVET_CHECK(.id = "pebs.payload.time",
             .rule = "A batched sample has the time of its event, on the clock of perf.",
             .source = "arch/x86/events/intel/ds.c:setup_pebs_time",
             .remedy =
                 "Samples will be out of order with other records. Try the latest stable kernel; "
                 "in a guest, check the TSC's offset and scaling.",
             .kind = Kind::kLive, .needs = {needs::Pebs()}, .after = {"pebs.payload.registers"},
             .caught = {RigFault("pebs-time-offset")}) {
  constexpr std::uint64_t kSegments = 16;
  const Sampler sampler(check);
  if (!sampler.traits().has_time()) Skip("this record format has no time stamp");
  const Source source = sampler.Primary();
  const std::uint64_t period = sampler.BatchedPeriod();
  perf::Recorder recorder = Sampler::Open({sampler.WithPass(source, period, PERF_SAMPLE_TIME)});
  std::vector<Interval> segments(kSegments);
  const perf::Recording recording = RequireUndisturbed(recorder.Record([&] {
    for (std::uint64_t i = 0; i < kSegments; ++i) {
      segments[i].begin = ReadTsc();
      sampler.loop().Run(PassesFor(2, period), i << kSegmentShift);
      segments[i].end = ReadTsc();
    }
  }));
  const perf::UserPage page = perf::ReadUserPage(recorder.ring().page());
  if (!page.has_time_zero) Skip("the TSC is not the kernel's stable scheduler clock");
  for (Interval& segment : segments) {
    segment = {page.TimeOf(segment.begin).value_or(0), page.TimeOf(segment.end).value_or(0)};
  }
  check.Report(JudgeTimes(sampler.StreamOf(source, recording), segments,
                          check.tolerance("pebs.time_error")));
}

PMUVET_CHECK(.id = "pebs.payload.branches",
             .rule = "Each record of a batch has the branch stack of its own moment.",
             .source = kRecordFormat, .remedy = kRecordRemedy, .kind = Kind::kLive,
             .needs = {needs::Pebs(), needs::BranchStacks()},
             .after = {"pebs.sample.count", "lbr.flow.edges"},
             .caught = {RigFault("pebs-branches-stale")}) {
  const Sampler sampler(check);
  if (!sampler.traits().adaptive()) Skip("only adaptive records can hold branches");
  const Source source = sampler.Primary();
  const std::uint64_t period = sampler.BatchedPeriod();
  const SiteLoop first = sampler.loop(), second = SiteLoopCopy(1);
  const perf::Attr attr =
      sampler.Precise(source, period).Branches(PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER);
  const perf::Records records = RequireUndisturbed(Sampler::Open({attr}).Record([&] {
                                  for (int round = 0; round < 4; ++round) {
                                    first.Run(PassesFor(5, period));
                                    second.Run(PassesFor(5, period));
                                  }
                                })).records;
  const Tolerance foreign = check.tolerance("pebs.foreign_branches");
  check.Report(
      JudgeBranches(StreamOf("the first loop", first.code, records, {}), second.code, foreign));
  check.Report(
      JudgeBranches(StreamOf("the second loop", second.code, records, {}), first.code, foreign));
}

PMUVET_CHECK(.id = "pebs.payload.counter_snapshot",
             .rule = "The counts in a batched sample are those of the moment of its event.",
             .source = "arch/x86/events/intel/ds.c:__setup_pebs_counter_group",
             .remedy = kRecordRemedy, .kind = Kind::kLive, .needs = {needs::Pebs()},
             .after = {"pebs.payload.registers"},
             .caught = {RigFault("pebs-snapshot-stale", "lunar-lake")}) {
  const Sampler sampler(check);
  if (!sampler.traits().adaptive() || sampler.traits().format < 6) {
    Skip("records hold counters from format 6 on");
  }
  const Source source = sampler.Primary();
  const std::uint64_t period = sampler.BatchedPeriod();
  const perf::Attr leader = sampler.WithPass(source, period, PERF_SAMPLE_READ);
  if (!Batches(check, OpenOrFail(perf::Event::Open(leader), "a precise event that reads"))) {
    Skip("this kernel has no PEBS counter snapshots, which came with Linux 6.15");
  }
  const perf::Recording recording = sampler.Record(
      {leader, HardwareEvent(check, PERF_COUNT_HW_INSTRUCTIONS)}, PassesFor(kSamples, period));
  check.Report(
      JudgeSnapshots(sampler.StreamOf(source, recording), check.tolerance("pebs.snapshot_error")));
}

PMUVET_CHECK(.id = "pebs.count.live",
             .rule = "Reading a running precise event gives its count, between records too.",
             .source = "arch/x86/events/intel/ds.c:intel_pmu_save_and_restart_reload",
             .remedy = kDriverRemedy, .kind = Kind::kLive, .needs = {needs::Pebs()},
             .after = AfterCounting({"pebs.sample.count"}),
             .caught = {RigFault("pebs-stop-reloads")}) {
  constexpr int kReads = 16;
  constexpr std::uint64_t kLongPeriod = 4001;
  const Sampler sampler(check);
  const std::uint64_t period = sampler.BatchedPeriod(kLongPeriod);
  perf::Recorder recorder =
      Sampler::Open({sampler.Precise(sampler.Primary(), period), sampler.PlainTwin()});
  std::vector<TwinCounts> reads;
  const auto keep = [&](const perf::Reading& reading) {
    reads.push_back({reading.count(0), reading.count(1)});
  };
  // The first reads come before any overflow, and the last after the event has stopped.
  keep(RequireUndisturbed(recorder.Record([&] {
         for (int i = 0; i < kReads; ++i) {
           sampler.loop().Run(period * 3 / 10);
           keep(recorder.group().Read());
         }
       })).reading);
  check.Record("precise", reads.back().precise);
  check.Record("plain", reads.back().plain);
  Findings findings = JudgeLiveCounts(reads, period, check.tolerance("pebs.record_delay"));
  for (Finding& finding : findings) {
    if (sampler.traits().architectural()) finding.detail += ", under architectural PEBS";
  }
  check.Report(findings);
}

}  // namespace
}  // namespace pmuvet::pebs
