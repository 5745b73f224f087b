// How a trace reaches memory: streams, snapshots, and samples of a snapshot.
#include "suites/pt/trace_assertions.h"
#include "suites/pt/tracer.h"

namespace pmuvet::pt {
namespace {

using traced::Code;
using traced::MakeScript;
using traced::Piece;
using traced::Run;
using traced::Script;
using traced::ScriptOfBytes;
using traced::TargetsOf;

constexpr const char* kTopaSource = "Intel SDM vol. 3C, table of physical addresses";
constexpr auto kSnapshot = perf::AuxBuffer::Mode::kSnapshot;
constexpr std::uint32_t kPage = 4096;
// A piece of trace this long has a PSB early on, even if they come four times too seldom.
constexpr std::uint32_t kRoomForPsb = 4 * kPage;

// How long the event is enabled for across a sleep. Some kernels finish disabling an event only
// when its thread leaves the CPU, so another sleep comes first.
std::uint64_t TimeStillEnabled(const perf::Event& event) {
  LeaveCpu();
  const std::uint64_t before = event.Read().time_enabled;
  LeaveCpu();
  return event.Read().time_enabled - before;
}

PMUVET_CHECK(.id = "pt.buffer.truncation",
             .rule = "A stream that is not drained fills its buffer, says so, and is disabled.",
             .source = kTopaSource, .remedy = kTraceRemedy, .kind = Kind::kLive,
             .needs = {needs::Pt()}, .after = {"pt.flow.exact"},
             .caught = {RigFault("pt-topa-stop-ignored")}) {
  constexpr std::size_t kBytes = 2 * kPage;
  const perf::Bytes script = ScriptOfBytes(2 * kBytes);
  const auto overfill = [&](std::uint32_t watermark) {
    perf::Recorder recorder = OpenTrace(check, {.bytes = kBytes, .watermark = watermark});
    std::uint64_t still_enabled = 0;
    const perf::Recording run = RequireNoVmxGap(recorder.Record([&] {
      Run(script);
      still_enabled = TimeStillEnabled(recorder.group().leader());
    }));
    // An overflow could keep the buffer from filling.
    const Addresses targets = TargetsIn(PacketsOf(check, run.trace));
    const std::string with = fmt::format(" with aux_watermark={}", watermark);
    const auto end = TruncatedAt(run.records.aux, kBytes, !CapsOf(check).topa_multiple_entries);
    ASSERT_THAT(end.has_value(), IsTrue("1", "0"))
        << As{"not_truncated", "TRUNCATED records" + with};
    // The driver stops at the end of a page, and may keep one free.
    ASSERT_THAT(*end, IsBetween(kPage, kBytes))
        << As{"truncated_size",
              "bytes up to the TRUNCATED record" + with,
              "",
              *end > kBytes ? Layer::kSilicon : Layer::kKernel,
              {{"bytes", std::to_string(*end)}}};

    RequireUndisturbed(run, {.multiplexing = true, .truncated_trace = true});
    Addresses first = TargetsOf(script);
    first.resize(std::min(first.size(), targets.size()));
    ASSERT_THAT(targets, AreExactly(first)) << As{"branch_target", "branch target" + with};
    ASSERT_THAT(targets.size(), IsAtLeast(LeastTargets(kBytes)))
        << As{"few_targets", "branch targets" + with};
    const std::string cpu = std::to_string(check.cpu().number);
    EXPECT_THAT(still_enabled == 0, IsTrue("disabled", "enabled"))
        << As{"still_enabled",
              "event after its buffer filled" + with,
              "its enabled time still grows, on CPU " + cpu,
              Layer::kKernel,
              {{"cpu", cpu}}};
  };
  // With the second, the buffer goes from empty to full with no interrupt between.
  for (const std::uint32_t watermark : {kPage, 2 * kPage}) {
    check.Retry([&] { overfill(watermark); });
  }
}

// Under the default watermark. If so, the interrupt works, and the kernel misplaced the other.
bool WakesAtHalfOfBuffer(Context& check) {
  constexpr std::size_t kSlack = 2 * kPage;
  const Tracing tracing;
  const std::size_t half = tracing.bytes / 2;
  const TracedRun run = Capture(check, tracing, ScriptOfBytes(half + 2 * kSlack));
  return std::ranges::any_of(run.records.aux, [&](const perf::AuxChunk& chunk) {
    const std::uint64_t end = chunk.offset + chunk.size;
    return half <= end && end < half + kSlack;
  });
}

PMUVET_CHECK(.id = "pt.buffer.wakeups",
             .rule = "A stream interrupts at each watermark, and loses nothing there.",
             .source = kTopaSource, .remedy = kTraceRemedy, .kind = Kind::kLive,
             .needs = {needs::Pt(), HasCap("topa_multiple_entries")},
             .after = {"pt.flow.exact", "perfmon.sample.overflow"},
             .caught = {RigFault("pt-topa-interrupt-ignored")}) {
  constexpr std::uint32_t kWatermark = 2 * kPage;
  const perf::Bytes script = ScriptOfBytes(6 * kWatermark);
  const TracedRun run = Capture(check, {.watermark = kWatermark}, script);
  check.Record("aux_records", run.records.aux.size());
  std::uint64_t longest = 0;
  for (const perf::AuxChunk& chunk : run.records.aux) longest = std::max(longest, chunk.size);
  const InRange a_few_watermarks =
      longest == 0 ? IsNotZero() : IsWithin(check.tolerance("pt.wakeup_span").Times(kWatermark));
  const bool misplaced = !testing::Value(longest, a_few_watermarks) && WakesAtHalfOfBuffer(check);
  EXPECT_THAT(misplaced, IsFalse("at each aux_watermark", "only if that is half the buffer"))
      << As{"watermark_ignored", "wake-ups of a stream", "", Layer::kKernel};
  if (!misplaced) {
    EXPECT_THAT(longest, a_few_watermarks)
        << As{"longest_record", "bytes in the longest AUX record",
              fmt::format("aux_watermark is {}", kWatermark)};
  }
  ExpectTargetsOf(script, run.packets);
}

PMUVET_CHECK(.id = "pt.buffer.wraps",
             .rule = "A stream that is drained goes round its buffer and loses nothing.",
             .source = kTopaSource, .remedy = kTraceRemedy, .kind = Kind::kLive,
             .needs = {needs::Pt(), HasCap("topa_multiple_entries")},
             .after = {"pt.flow.exact", "pt.buffer.wakeups"},
             .caught = {RigFault("pt-topa-wrap-skips")}) {
  constexpr std::size_t kBytes = 4 * kPage;
  constexpr std::size_t kPieces = 8;
  const perf::Bytes script = ScriptOfBytes(2 * kBytes);
  perf::Recorder recorder = OpenTrace(check, {.bytes = kBytes, .watermark = kPage});
  perf::Bytes trace;
  for (std::size_t piece = 0; piece < kPieces; ++piece) {
    const perf::Recording run = recorder.Record([&] { Run(Piece(script, piece, kPieces)); });
    std::ranges::copy(RequireUndisturbed(RequireNoVmxGap(run)).trace, std::back_inserter(trace));
  }
  ExpectTargetsOf(script, PacketsOf(check, trace));
}

PMUVET_CHECK(.id = "pt.snapshot.latest",
             .rule = "A snapshot of 16 pages that has wrapped holds the last branches that ran.",
             .source = "arch/x86/events/intel/pt.c:pt_buffer_setup_aux", .remedy = kTraceRemedy,
             .kind = Kind::kLive, .needs = {needs::Pt()},
             .after = {"pt.flow.exact", "pt.buffer.wraps"},
             .caught = {RigFault("pt-snapshot-wrap-skips")}) {
  constexpr std::size_t kBytes = 16 * kPage;
  const perf::Bytes script = ScriptOfBytes(20 * kPage);
  const TracedRun run = Capture(check, {.bytes = kBytes, .mode = kSnapshot}, script);
  ExpectLastTargetsOf(script, run.packets, kBytes);
}

PMUVET_CHECK(.id = "pt.snapshot.one_page",
             .rule = "Single-range output that has wrapped holds the last branches that ran.",
             .source = "Intel SDM vol. 3C, single range output", .remedy = kTraceRemedy,
             .kind = Kind::kLive, .needs = {needs::Pt(), HasCap("single_range_output")},
             .after = {"pt.flow.exact"}, .caught = {RigFault("pt-range-wrap-skips")}) {
  // Decoding starts at the first PSB, so only some lengths show the place where the output wraps.
  // Where PSBs come late, some hold none at all.
  constexpr std::size_t kWanted = 4, kMostQuarters = 24;
  std::size_t decoded = 0;
  for (std::size_t quarters = 5; quarters <= kMostQuarters && decoded < kWanted; ++quarters) {
    const perf::Bytes script = ScriptOfBytes(kPage * quarters / 4);
    const Packets packets = Capture(check, {.bytes = kPage, .mode = kSnapshot}, script).packets;
    if (packets.empty() || packets.front().offset > kPage / 2) continue;
    ++decoded;
    ExpectLastTargetsOf(script, packets, kPage);
    if (check.failed()) return;
  }
  ASSERT_THAT(decoded, IsNotZero())
      << As{"no_early_psb", "snapshots with a PSB in their first half"};
  if (decoded < kWanted) {
    check.LeaveUnchecked(fmt::format("the wrap in {} of {} snapshots, for want of an early PSB",
                                     kWanted - decoded, kWanted));
  }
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
  const perf::Bytes script = ScriptOfBytes(kSamples * kPage);
  const FaultingPage page;
  const perf::Attr faults =
      SamplingTrace(perf::Attr::Software(PERF_COUNT_SW_PAGE_FAULTS), 1, kRoomForPsb);
  const Tracing tracing{.bytes = 16 * kPage, .mode = kSnapshot, .members = {faults}};
  const TracedRun run = Capture(check, tracing, [&] {
    for (std::size_t piece = 0; piece < kSamples; ++piece) {
      Run(Piece(script, piece, kSamples));
      page.Touch();
    }
  });
  std::vector<Packets> pieces;
  for (const perf::Sample& sample : run.records.samples) {
    if (sample.ip == Code().touch_load) pieces.push_back(PacketsOf(check, sample.aux));
  }
  ASSERT_THAT(pieces.size(), Is(kSamples))
      << As{"sample_count", "samples of the page faults", "", Layer::kKernel};
  for (std::size_t piece = 0; piece < kSamples && !check.failed(); ++piece) {
    const Script so_far(script.data(), script.size() * (piece + 1) / kSamples);
    ExpectLastTargetsOf(so_far, pieces[piece], kRoomForPsb);
  }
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
  const auto resume = Code().neighbour;
  const auto pause = Code().flood;
  const Attrs switches{
      perf::Attr::BreakOnExecute(AddressOf(resume)).Sample(1).AuxAction(perf::kAuxResume),
      perf::Attr::BreakOnExecute(AddressOf(pause)).Sample(1).AuxAction(perf::kAuxPause)};
  if (const int error = perf::OpenError(perf::Attr::BreakOnExecute(AddressOf(pause)))) {
    Block("a hardware breakpoint gives " + ErrnoName(error) + "; is a debugger using them?");
  }
  constexpr std::size_t kPieces = 4;
  const perf::Bytes wanted = MakeScript(50 * kPieces);
  const perf::Bytes unwanted = MakeScript(10);
  const Tracing tracing{.aux_action = perf::kAuxStartPaused, .members = switches};
  const TracedRun run = Capture(check, tracing, [&] {
    for (std::size_t piece = 0; piece < kPieces; ++piece) {
      Run(unwanted);
      resume();
      Run(Piece(wanted, piece, kPieces));
      pause(1);
    }
    Run(unwanted);
  });
  ExpectTargetsOf(wanted, run.packets);
}

PMUVET_CHECK(.id = "pt.aux.throttled",
             .rule = "A trace goes on after the event that samples it has been throttled.",
             .source = "arch/x86/events/intel/pt.c:pt_event_stop",
             .remedy =
                 "Use a kernel with Linux commit 2e17bf3a469a (\"perf/x86/intel/pt: Fix stop/start "
                 "with no update\").",
             .kind = Kind::kLive, .needs = {needs::Pt()},
             .after = {"pt.aux.samples", "perfmon.sample.overflow"}, .risky = true,
             .caught = {RigFault("pt-quick-restarts-stall")}) {
  constexpr std::size_t kBytes = kRoomForPsb;
  constexpr int kMostStorms = 100;
  const perf::Bytes storm = MakeScript(30'000);
  const perf::Bytes calm = ScriptOfBytes(2 * kBytes);
  const perf::Attr often = SamplingTrace(HardwareEvent(check, PERF_COUNT_HW_INSTRUCTIONS), 499, 8);
  perf::Recorder recorder =
      OpenTrace(check, {.bytes = kBytes, .mode = kSnapshot, .members = {often}});
  const auto storm_then_calm = [&] {
    // At a low sample rate, it takes several ticks to fill a page with samples.
    for (int round = 0; round < kMostStorms && recorder.ring().head() < kPage; ++round) Run(storm);
    recorder.group().events().back().SetPeriod(1'000'000'007);  // this also ends the throttling
    Run(calm);
  };
  const perf::Recording run =
      RequireUndisturbed(RequireNoVmxGap(recorder.Record(storm_then_calm)), {.throttling = true});
  check.Record("samples", run.records.samples.size());
  if (run.records.throttles.empty()) {
    Skip("the kernel did not throttle; lower kernel.perf_event_max_sample_rate");
  }
  ExpectLastTargetsOf(calm, PacketsOf(check, run.trace), kBytes);
}

}  // namespace
}  // namespace pmuvet::pt
