// How a trace reaches memory: streams, snapshots, and samples of a snapshot.
#include <algorithm>
#include <cerrno>

#include "fixtures/measure/open.h"
#include "fixtures/support/text.h"
#include "suites/common/needs.h"
#include "suites/pt/flow_oracles.h"
#include "suites/pt/tracer.h"

namespace pmuvet::pt {
namespace {

constexpr const char* kTopaSource = "Intel SDM vol. 3C, table of physical addresses";
constexpr auto kSnapshot = perf::AuxBuffer::Mode::kSnapshot;
constexpr std::uint32_t kPage = 4096;
// A piece of trace this long has a PSB early on, even if they come four times too seldom.
constexpr std::uint32_t kRoomForPsb = 4 * kPage;

perf::Bytes ScriptOfBytes(std::size_t bytes) { return MakeScript(bytes / kBytesPerStep); }

// A piece of trace that decodes from within its first half holds at least so many targets.
std::size_t LeastTargets(std::size_t bytes) { return bytes / 64; }

// How long the event is enabled for across a sleep. Some kernels finish disabling an event only
// when its thread leaves the CPU, so another sleep comes first.
std::uint64_t TimeStillEnabled(const perf::Event& event) {
  LeaveCpu();
  const std::uint64_t before = event.Read().time_enabled;
  LeaveCpu();
  return event.Read().time_enabled - before;
}

Findings TryTruncation(Context& check, std::uint32_t watermark) {
  constexpr std::size_t kBytes = 2 * kPage;
  const perf::Bytes script = ScriptOfBytes(2 * kBytes);
  perf::Recorder recorder = OpenTrace(check, {.bytes = kBytes, .watermark = watermark});
  std::uint64_t still_enabled = 0;
  perf::Recording recording = recorder.Record([&] {
    Run(script);
    still_enabled = TimeStillEnabled(recorder.group().leader());
  });
  RequireNoVmxGap(recording.records.aux);
  // An overflow could keep the buffer from filling.
  const Packets packets = PacketsOf(check, recording.trace);
  const bool one_region = Capability(TracePmu(check), "topa_multiple_entries") == 0;
  Findings findings = JudgeTruncation(recording.records.aux, kBytes, one_region);
  if (!findings.empty()) return findings;
  Believed(std::move(recording), {.multiplexing = true, .truncated_trace = true});
  findings = JudgeTargets(traced::TargetsOf(script), packets, Part::kStart, LeastTargets(kBytes));
  return findings.empty() ? JudgeDisabled(still_enabled, check.cpu().number) : findings;
}

PMUVET_CHECK(.id = "pt.buffer.truncation",
             .rule = "A stream that is not drained fills its buffer, says so, and is disabled.",
             .source = kTopaSource, .remedy = kTraceRemedy, .kind = Kind::kLive,
             .needs = {needs::Pt()}, .after = {"pt.flow.exact"},
             .caught = {RigFault("pt-topa-stop-ignored")}) {
  // With the second, the buffer goes from empty to full with no interrupt between.
  for (const std::uint32_t watermark : {kPage, 2 * kPage}) {
    check.Report(About(fmt::format("aux_watermark={}", watermark),
                       check.Retry([&] { return TryTruncation(check, watermark); })));
  }
}

// Under the default watermark. If so, the interrupt works, and the kernel misplaced the other.
bool WakesAtHalfOfBuffer(Context& check) {
  constexpr std::size_t kSlack = 2 * kPage;
  const Tracing tracing;
  const std::size_t half = tracing.bytes / 2;
  const Trace trace = Capture(check, tracing, ScriptOfBytes(half + 2 * kSlack));
  return std::ranges::any_of(trace.recording.records.aux, [&](const perf::AuxChunk& chunk) {
    const std::uint64_t end = chunk.offset + chunk.size;
    return half <= end && end < half + kSlack;
  });
}

PMUVET_CHECK(.id = "pt.buffer.wakeups",
             .rule = "A stream interrupts at each watermark, and loses nothing there.",
             .source = kTopaSource, .remedy = kTraceRemedy, .kind = Kind::kLive,
             .needs = {needs::Pt(), Offered("topa_multiple_entries")},
             .after = {"pt.flow.exact", "perfmon.sample.overflow"},
             .caught = {RigFault("pt-topa-interrupt-ignored")}) {
  constexpr std::uint32_t kWatermark = 2 * kPage;
  const perf::Bytes script = ScriptOfBytes(6 * kWatermark);
  const Trace trace = Capture(check, {.watermark = kWatermark}, script);
  check.Record("aux_records", trace.recording.records.aux.size());
  Findings findings =
      JudgeWakeups(trace.recording.records.aux, kWatermark, check.tolerance("pt.wakeup_span"));
  if (!findings.empty() && WakesAtHalfOfBuffer(check)) {
    findings = {{"wake-ups of a stream", "at each aux_watermark", "only if that is half the buffer",
                 Layer::kKernel}};
  }
  check.Report(findings);
  check.Report(JudgeTargets(traced::TargetsOf(script), trace.packets));
}

PMUVET_CHECK(.id = "pt.buffer.wraps",
             .rule = "A stream that is drained goes round its buffer and loses nothing.",
             .source = kTopaSource, .remedy = kTraceRemedy, .kind = Kind::kLive,
             .needs = {needs::Pt(), Offered("topa_multiple_entries")},
             .after = {"pt.flow.exact", "pt.buffer.wakeups"},
             .caught = {RigFault("pt-topa-wrap-skips")}) {
  constexpr std::size_t kBytes = 4 * kPage;
  constexpr std::size_t kPieces = 8;
  const perf::Bytes script = ScriptOfBytes(2 * kBytes);
  perf::Recorder recorder = OpenTrace(check, {.bytes = kBytes, .watermark = kPage});
  perf::Bytes trace;
  for (std::size_t piece = 0; piece < kPieces; ++piece) {
    const perf::Bytes more =
        Believed(recorder.Record([&] { Run(Piece(script, piece, kPieces)); })).trace;
    trace.insert(trace.end(), more.begin(), more.end());
  }
  check.Report(JudgeTargets(traced::TargetsOf(script), PacketsOf(check, trace)));
}

PMUVET_CHECK(.id = "pt.snapshot.latest",
             .rule = "A snapshot of 16 pages that has wrapped holds the last branches that ran.",
             .source = "arch/x86/events/intel/pt.c:pt_buffer_setup_aux", .remedy = kTraceRemedy,
             .kind = Kind::kLive, .needs = {needs::Pt()},
             .after = {"pt.flow.exact", "pt.buffer.wraps"},
             .caught = {RigFault("pt-snapshot-wrap-skips")}) {
  constexpr std::size_t kBytes = 16 * kPage;
  const perf::Bytes script = ScriptOfBytes(20 * kPage);
  const Trace trace = Capture(check, {.bytes = kBytes, .mode = kSnapshot}, script);
  check.Report(
      JudgeTargets(traced::TargetsOf(script), trace.packets, Part::kEnd, LeastTargets(kBytes)));
}

PMUVET_CHECK(.id = "pt.snapshot.one_page",
             .rule = "Single-range output that has wrapped holds the last branches that ran.",
             .source = "Intel SDM vol. 3C, single range output", .remedy = kTraceRemedy,
             .kind = Kind::kLive, .needs = {needs::Pt(), Offered("single_range_output")},
             .after = {"pt.flow.exact"}, .caught = {RigFault("pt-range-wrap-skips")}) {
  // Decoding starts at the first PSB, so only some lengths show the place where the output wraps.
  // Where PSBs come late, some hold none at all.
  constexpr std::size_t kWanted = 4, kMostQuarters = 24;
  std::size_t decoded = 0;
  for (std::size_t quarters = 5; quarters <= kMostQuarters && decoded < kWanted; ++quarters) {
    const perf::Bytes script = ScriptOfBytes(kPage * quarters / 4);
    const Trace trace = Capture(check, {.bytes = kPage, .mode = kSnapshot}, script);
    if (trace.packets.empty() || trace.packets.front().offset > kPage / 2) continue;
    ++decoded;
    const Findings findings =
        JudgeTargets(traced::TargetsOf(script), trace.packets, Part::kEnd, LeastTargets(kPage));
    if (!findings.empty()) return check.Report(findings);
  }
  check.Expect(decoded != 0, {"snapshots with a PSB in their first half", "some", "none"});
}

perf::Attr SamplingTrace(perf::Attr event, std::uint64_t period, std::uint32_t bytes) {
  event.Sample(period, PERF_SAMPLE_IP | PERF_SAMPLE_AUX).raw.aux_sample_size = bytes;
  return event;
}

PMUVET_CHECK(.id = "pt.aux.samples",
             .rule = "A sample's piece of trace ends with the branches that led up to the sample.",
             .source = "arch/x86/events/intel/pt.c:pt_event_snapshot_aux", .remedy = kTraceRemedy,
             .kind = Kind::kLive, .needs = {needs::Pt()},
             .after = {"pt.snapshot.latest", "pt.aux.members"},
             .caught = {RigFault("pt-quick-restart-lossy")}) {
  constexpr std::size_t kSamples = 6;
  constexpr std::uint32_t kSampleBytes = kRoomForPsb;
  const perf::Bytes script = ScriptOfBytes(kSamples * kPage);
  const FaultingPage page;
  const Trace trace =
      Capture(check,
              {.bytes = 16 * kPage,
               .mode = kSnapshot,
               .members = {SamplingTrace(perf::Attr::Software(PERF_COUNT_SW_PAGE_FAULTS), 1,
                                         kSampleBytes)}},
              [&] {
                for (std::size_t piece = 0; piece < kSamples; ++piece) {
                  Run(Piece(script, piece, kSamples));
                  page.Touch();
                }
              });
  std::vector<Packets> pieces;
  for (const perf::Sample& sample : trace.recording.records.samples) {
    if (sample.ip == traced::Code().touch_load) pieces.push_back(PacketsOf(check, sample.aux));
  }
  if (!check.ExpectEq("samples of the page faults", kSamples, pieces.size(), Layer::kKernel))
    return;
  Findings findings;
  for (std::size_t piece = 0; piece < kSamples && findings.empty(); ++piece) {
    const traced::Script so_far(script.data(), script.size() * (piece + 1) / kSamples);
    findings = JudgeTargets(traced::TargetsOf(so_far), pieces[piece], Part::kEnd,
                            LeastTargets(kSampleBytes));
  }
  check.Report(findings);
}

PMUVET_CHECK(.id = "pt.aux.pause",
             .rule = "Events that pause and resume a trace leave just the branches between them.",
             .source = "arch/x86/events/intel/pt.c:pt_event_start", .remedy = kTraceRemedy,
             .kind = Kind::kLive, .needs = {needs::Pt()},
             .after = {"pt.aux.samples", "pt.trace.framing"},
             .caught = {RigFault("pt-trigger-stuck")}) {
  // Stable kernels have taken aux_action without the PT driver's half, and give EOPNOTSUPP.
  const int refusal = perf::OpenError(TraceEvent(check, 0).AuxAction(perf::kAuxStartPaused));
  if (refusal == EINVAL || refusal == EOPNOTSUPP) {
    Skip("this kernel's PT driver cannot pause a trace, which came with Linux 6.13");
  }
  const auto resume = traced::Code().neighbour;
  const auto pause = traced::Code().flood;
  const std::vector<perf::Attr> switches{
      perf::Attr::BreakOnExecute(AddressOf(resume)).Sample(1).AuxAction(perf::kAuxResume),
      perf::Attr::BreakOnExecute(AddressOf(pause)).Sample(1).AuxAction(perf::kAuxPause)};
  if (const int error = perf::OpenError(perf::Attr::BreakOnExecute(AddressOf(pause)))) {
    Block("a hardware breakpoint gives " + ErrnoName(error) + "; is a debugger using them?");
  }
  constexpr std::size_t kPieces = 4;
  const perf::Bytes wanted = MakeScript(50 * kPieces);
  const perf::Bytes unwanted = MakeScript(10);
  const Trace trace =
      Capture(check, {.aux_action = perf::kAuxStartPaused, .members = switches}, [&] {
        for (std::size_t piece = 0; piece < kPieces; ++piece) {
          Run(unwanted);
          resume();
          Run(Piece(wanted, piece, kPieces));
          pause(1);
        }
        Run(unwanted);
      });
  check.Report(JudgeTargets(traced::TargetsOf(wanted), trace.packets));
}

PMUVET_CHECK(.id = "pt.aux.throttled",
             .rule = "A trace goes on after the event that samples it has been throttled.",
             .source = "arch/x86/events/intel/pt.c:pt_event_stop",
             .remedy = "Use a kernel with Linux commit 2e17bf3a469a.", .kind = Kind::kLive,
             .needs = {needs::Pt()}, .after = {"pt.aux.samples", "perfmon.sample.overflow"},
             .risky = true, .caught = {RigFault("pt-quick-restarts-stall")}) {
  constexpr std::size_t kBytes = kRoomForPsb;
  constexpr int kMostStorms = 100;
  const perf::Bytes storm = MakeScript(30'000);
  const perf::Bytes calm = ScriptOfBytes(2 * kBytes);
  perf::Recorder recorder = OpenTrace(
      check,
      {.bytes = kBytes,
       .mode = kSnapshot,
       .members = {SamplingTrace(HardwareEvent(check, PERF_COUNT_HW_INSTRUCTIONS), 499, 8)}});
  const auto storm_then_calm = [&] {
    // At a low sample rate, it takes several ticks to fill a page with samples.
    for (int round = 0; round < kMostStorms && recorder.ring().head() < kPage; ++round) Run(storm);
    recorder.group().events().back().SetPeriod(1'000'000'007);  // this also ends the throttling
    Run(calm);
  };
  const perf::Recording recording =
      Believed(recorder.Record(storm_then_calm), {.throttling = true});
  check.Record("samples", recording.records.samples.size());
  if (recording.records.throttles.empty()) {
    Skip("the kernel did not throttle; lower kernel.perf_event_max_sample_rate");
  }
  check.Report(JudgeTargets(traced::TargetsOf(calm), PacketsOf(check, recording.trace), Part::kEnd,
                            LeastTargets(kBytes)));
}

}  // namespace
}  // namespace pmuvet::pt
