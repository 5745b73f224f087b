// A trace holds the branches that ran, and only the packets that were asked for.
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "suites/common/needs.h"
#include "suites/pt/flow_oracles.h"
#include "suites/pt/tracer.h"

namespace pmuvet::pt {
namespace {

constexpr const char* kFlowSource = "Intel SDM vol. 3C, change of flow instruction tracing";
constexpr const char* kControlSource = "Intel SDM vol. 3C, IA32_RTIT_CTL";

// Enough for a PSB to fall inside the script, even with return compression.
constexpr std::size_t kSteps = 400;
constexpr std::size_t kFaults = 8;
constexpr std::size_t kSystemCalls = 16;

Findings JudgeFlow(const Context& check, const std::vector<traced::Hop>& ran, const Trace& trace) {
  return JudgeBranches(ran, DecodeFlow(trace.recording.trace, ErrataOf(check)));
}

PMUVET_CHECK(.id = "pt.trace.framing",
             .rule = "A new trace opens with a PSB+, and its AUX records announce all of it.",
             .source = "Intel SDM vol. 3C, packet stream boundary", .remedy = kTraceRemedy,
             .kind = Kind::kLive, .needs = {needs::Pt()},
             .after = {"pt.config.bits", "pt.aux.mappings", "pt.cores.cover_boot_cpu"},
             .unit = "PT", .caught = {RigFault("pt-no-output")}) {
  const Trace trace = Capture(check, {}, MakeScript(kSteps));
  check.Record("bytes", trace.recording.trace.size());
  if (std::ranges::none_of(trace.recording.trace, std::identity())) check.ReportUnusable();
  check.Report(JudgeFraming(trace.recording.trace, trace.packets, trace.recording.records));
}

PMUVET_CHECK(
        .id = "pt.flow.exact",
        .rule = "A trace decodes to exactly the branches that ran, with a TIP for each return.",
        .source = kFlowSource, .remedy = kTraceRemedy, .kind = Kind::kLive, .needs = {needs::Pt()},
        .after = {"pt.trace.framing"}, .caught = {RigFault("pt-tnt-flipped")}) {
  const perf::Bytes script = MakeScript(kSteps);
  const Trace trace = Capture(check, {}, script);
  const std::vector<traced::Hop> ran = traced::BranchesOf(script);
  check.Record("branches", ran.size());
  Findings findings = JudgeFlow(check, ran, trace);
  if (findings.empty()) findings = JudgeTargets(traced::TargetsOf(script), trace.packets);
  check.Report(findings);
}

PMUVET_CHECK(.id = "pt.flow.compressed_returns",
             .rule = "With return compression, a trace decodes to exactly the branches that ran.",
             .source = "Intel SDM vol. 3C, indirect transfer compression for returns",
             .remedy = kTraceRemedy, .kind = Kind::kLive, .needs = {needs::Pt()},
             .after = {"pt.flow.exact"}, .caught = {RigFault("pt-return-not-taken")}) {
  const perf::Bytes script = MakeScript(kSteps);
  check.Report(JudgeFlow(check, traced::BranchesOf(script), Capture(check, {.config = 0}, script)));
}

PMUVET_CHECK(.id = "pt.flow.among_other_packets",
             .rule =
                 "With timing and power packets on, a trace decodes to exactly the branches that "
                 "ran.",
             .source = kFlowSource, .remedy = kTraceRemedy, .kind = Kind::kLive,
             .needs = {needs::Pt()}, .after = {"pt.flow.compressed_returns", "pt.config.periods"},
             .caught = {RigFault("pt-mtc-drops-tnt")}) {
  const Offer offer = OfferOf(check);
  std::uint64_t config = (CorruptsTma(check) ? 0 : kTsc) | (offer.power_event_trace ? kPwrEvt : 0);
  if (offer.mtc) config |= kMtc | kMtcPeriod.Set(Nearest(offer.mtc_periods, 3));
  if (offer.psb_cyc) config |= kCyc | kCycThresh.Set(Nearest(offer.cycle_thresholds, 4));
  const perf::Bytes script = MakeScript(kSteps);
  check.Report(JudgeFlow(check, traced::BranchesOf(script),
                         Capture(check, {.config = config, .bytes = 512 * 1024}, script)));
}

PMUVET_CHECK(.id = "pt.flow.context_switches",
             .rule = "A thread's trace loses no branch when the thread leaves its CPU and returns.",
             .source = "arch/x86/events/intel/pt.c:pt_event_start", .remedy = kTraceRemedy,
             .kind = Kind::kLive, .needs = {needs::Pt()}, .after = {"pt.flow.exact"},
             .caught = {RigFault("pt-restart-unannounced")}) {
  constexpr std::size_t kPieces = 24;
  const perf::Bytes script = MakeScript(kPieces * 8);
  const Trace trace = Capture(check, {}, [&] {
    for (std::size_t piece = 0; piece < kPieces; ++piece) {
      Run(Piece(script, piece, kPieces));
      LeaveCpu();
    }
  });
  std::vector<traced::Hop> ran;
  for (std::size_t piece = 0; piece < kPieces; ++piece) {
    const std::vector<traced::Hop> hops = traced::BranchesOf(Piece(script, piece, kPieces));
    ran.insert(ran.end(), hops.begin(), hops.end());
  }
  check.Record("context_switches", trace.recording.context_switches);
  check.Report(JudgeFlow(check, ran, trace));
}

Packets TraceFaults(Context& check, std::uint64_t config, const FaultingPage& page) {
  return Capture(check, {.config = config},
                 [&] {
                   for (std::size_t fault = 0; fault < kFaults; ++fault) page.Touch();
                 })
      .packets;
}

PMUVET_CHECK(.id = "pt.flow.exceptions",
             .rule = "A page fault leaves the trace at its instruction, and comes back there.",
             .source = "Intel SDM vol. 3C, flow update packet", .remedy = kTraceRemedy,
             .kind = Kind::kLive, .needs = {needs::Pt()}, .after = {"pt.flow.exact"},
             .caught = {RigFault("pt-exception-misplaced")}) {
  check.Report(
      JudgeExceptions(TraceFaults(check, 0, FaultingPage()), traced::Code().touch_load, kFaults));
}

PMUVET_CHECK(.id = "pt.events.page_faults",
             .rule = "Event Trace gives the vector and the address of each page fault.",
             .source = "Intel SDM vol. 3C, Event Trace", .remedy = kTraceRemedy,
             .kind = Kind::kLive, .needs = {needs::Pt(), Offered("event_trace")},
             .after = {"pt.flow.exceptions"},
             .caught = {RigFault("pt-event-vector-lost", "alder-lake-n")}) {
  const FaultingPage page;
  check.Report(JudgeFaultEvents(TraceFaults(check, kEvent, page), page.address(), kFaults));
}

PMUVET_CHECK(.id = "pt.flow.overflow",
             .rule = "In a flood of indirect jumps, packets are lost only where an OVF says so.",
             .source = "Intel SDM vol. 3C, internal buffer overflow", .remedy = kTraceRemedy,
             .kind = Kind::kLive, .needs = {needs::Pt()}, .after = {"pt.flow.exact"},
             .caught = {RigFault("pt-silent-overflow")}) {
  constexpr std::size_t kPasses = 1500;
  const Trace trace = Capture(check, {.may_overflow = true}, [] { traced::Code().flood(kPasses); });
  check.Record("overflows", Count(trace.packets, Packet::kOverflow));
  check.Report(JudgeFlood(trace.packets, traced::Code().flood_targets, kPasses));
}

void CheckPrivilege(Context& check, bool kernel) {
  const Trace trace =
      Capture(check, {.bytes = 512 * 1024, .kernel = kernel, .may_overflow = kernel}, [] {
        for (std::size_t call = 0; call < kSystemCalls; ++call) syscall(SYS_getppid);
      });
  check.Report(JudgePrivilege(trace.packets, kernel, kSystemCalls, ErrataOf(check)));
}

PMUVET_CHECK(.id = "pt.privilege.user_only",
             .rule = "A trace of user mode holds no address of the kernel.",
             .source = "Intel SDM vol. 3C, filtering by current privilege level",
             .remedy = kTraceRemedy, .kind = Kind::kLive, .needs = {needs::Pt()},
             .after = {"pt.flow.exact"}, .caught = {RigFault("pt-leaks-kernel-address")}) {
  CheckPrivilege(check, false);
}

PMUVET_CHECK(.id = "pt.privilege.kernel_only",
             .rule = "A trace of the kernel shows each system call, and no address of user mode.",
             .source = "Intel SDM vol. 3C, filtering by current privilege level",
             .remedy = kTraceRemedy, .kind = Kind::kLive,
             .needs = {needs::Pt(), needs::KernelCounting()}, .after = {"pt.flow.exact"},
             .caught = {RigFault("pt-leaks-user-address")}) {
  CheckPrivilege(check, true);
}

PMUVET_CHECK(.id = "pt.packets.only_enabled",
             .rule = "A trace holds no timing, PTWRITE, power or event packet unless it asks.",
             .source = kControlSource, .remedy = kTraceRemedy, .kind = Kind::kLive,
             .needs = {needs::Pt()}, .after = {"pt.flow.exact"},
             .caught = {RigFault("pt-tsc-always-on")}) {
  const bool has_ptwrite = OfferOf(check).ptwrite;
  const perf::Bytes script = MakeScript(kSteps);
  const FaultingPage page;
  const Trace trace = Capture(check, {}, [&] {
    Run(script);
    page.Touch();
    if (has_ptwrite) traced::Code().ptwrite(1);
  });
  check.Report(
      JudgeAbsent(trace.packets, {Packet::kTsc, Packet::kTma, Packet::kMtc, Packet::kCyc,
                                  Packet::kPtw, Packet::kPower, Packet::kCfe, Packet::kEvd}));
}

PMUVET_CHECK(.id = "pt.packets.branches_off", .rule = "With branch=0, a trace holds no branch.",
             .source = kControlSource, .remedy = kTraceRemedy, .kind = Kind::kLive,
             .needs = {needs::Pt()}, .after = {"pt.flow.exact"},
             .caught = {RigFault("pt-branches-always-on")}) {
  if (OfferOf(check).needs_branches) Skip("by erratum BDM106, this CPU always traces branches");
  check.Report(JudgeAbsent(Capture(check, {.config = kPt | kTsc}, MakeScript(kSteps)).packets,
                           {Packet::kTnt, Packet::kTip, Packet::kEnable, Packet::kDisable}));
}

PMUVET_CHECK(.id = "pt.packets.tnt_off",
             .rule = "With notnt, a trace holds no TNT packet, and still every TIP.",
             .source = kControlSource, .remedy = kTraceRemedy, .kind = Kind::kLive,
             .needs = {needs::Pt(), Offered("tnt_disable")}, .after = {"pt.flow.exact"},
             .caught = {RigFault("pt-tnt-always-on", "alder-lake-n")}) {
  const perf::Bytes script = MakeScript(kSteps);
  const Trace trace = Capture(check, {.config = kNoTnt | kNoRetComp}, script);
  check.Report(JudgeAbsent(trace.packets, {Packet::kTnt}));
  check.Report(JudgeTargets(traced::TargetsOf(script), trace.packets));
}

PMUVET_CHECK(.id = "pt.ptwrite.payloads",
             .rule = "Each PTWRITE gives its operand, and its address exactly with fup_on_ptw.",
             .source = "Intel SDM vol. 3C, PTWRITE packet", .remedy = kTraceRemedy,
             .kind = Kind::kLive, .needs = {needs::Pt(), Offered("ptwrite")},
             .after = {"pt.flow.exact"}, .caught = {RigFault("pt-ptwrite-truncated")}) {
  // The last spells half a PSB.
  constexpr std::uint64_t kValues[] = {0x0123'4567'89ab'cdef, 0, ~std::uint64_t{0},
                                       0x8202'8202'8202'8202};
  const traced::Workloads& code = traced::Code();
  for (const bool with_ip : {false, true}) {
    std::vector<Written> written;
    for (const std::uint64_t value : kValues) {
      written.push_back({value & 0xffff'ffff, 4, with_ip ? code.ptwrite_32 : 0});
      written.push_back({value, 8, with_ip ? code.ptwrite_64 : 0});
    }
    const Trace trace = Capture(check, {.config = kPtw | (with_ip ? kFupOnPtw : 0)}, [&] {
      for (const std::uint64_t value : kValues) code.ptwrite(value);
    });
    const Findings findings = JudgePtwrites(written, trace.packets);
    check.Report(About(with_ip ? "fup_on_ptw" : "ptw", findings));
    if (!findings.empty()) return;
  }
}

}  // namespace
}  // namespace pmuvet::pt
