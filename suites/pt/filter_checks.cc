// Address ranges that confine a trace, or end it.
#include <algorithm>

#include "fixtures/perf/address_filter.h"
#include "suites/common/needs.h"
#include "suites/pt/flow_oracles.h"
#include "suites/pt/tracer.h"

namespace pmuvet::pt {
namespace {

constexpr std::size_t kSteps = 100;

// Puts `action` on `code` into address range number `range`. The ranges before it repeat the action
// on code that does not run.
std::string InRange(unsigned range, const char* action, CodeRange code) {
  const std::uint64_t idle = traced::Code().touch_load;
  std::string text;
  for (unsigned earlier = 0; earlier < range; ++earlier) {
    text += perf::AddressFilter(action, idle, idle + 1) + ",";
  }
  return text + perf::AddressFilter(action, code.begin, code.end);
}

PMUVET_CHECK(.id = "pt.filter.ranges",
             .rule = "Each address range confines a trace to its code, exact to the byte.",
             .source = "Intel SDM vol. 3C, filtering by IP", .remedy = kTraceRemedy,
             .kind = Kind::kLive, .needs = {needs::Pt(), Offered("num_address_ranges")},
             .after = {"pt.flow.exact", "pt.filter.requests"},
             .caught = {RigFault("pt-filter-ignored")}) {
  const traced::Workloads& code = traced::Code();
  const perf::Bytes script = MakeScript(kSteps);
  for (unsigned range = 0; range < OfferOf(check).address_ranges; ++range) {
    const Trace trace = Capture(check, {.filter = InRange(range, "filter", code.script)}, [&] {
      code.flood(1);
      Run(Piece(script, 0, 2));
      code.neighbour();
      Run(Piece(script, 1, 2));
    });
    const std::string setting = fmt::format("address range {}", range);
    check.Report(About(setting, JudgeRange(trace.packets, code.script, ErrataOf(check))));
    check.Report(About(setting, JudgeTargets(traced::TargetsOf(script), trace.packets)));
  }
}

// The script, the code that stops the trace, and then `afterwards`.
Findings TryStop(Context& check, Tracing tracing, unsigned range,
                 const std::function<void()>& afterwards) {
  const traced::Workloads& code = traced::Code();
  const perf::Bytes script = MakeScript(kSteps);
  tracing.filter = InRange(range, "stop", {AddressOf(code.flood), code.flood_targets.back()});
  Trace trace = Capture(check, tracing, [&] {
    Run(script);
    code.flood(1);
    afterwards();
  });
  const bool streamed = tracing.mode == perf::AuxBuffer::Mode::kStream;
  Findings findings = JudgeStop(trace.packets, streamed ? &trace.recording.records.aux : nullptr);
  if (!findings.empty()) return findings;
  trace.packets.erase(std::ranges::find(trace.packets, Packet::kStop, &Packet::kind),
                      trace.packets.end());
  return JudgeTargets(traced::TargetsOf(script), trace.packets);
}

PMUVET_CHECK(.id = "pt.filter.stop",
             .rule = "Entering a stop range ends the trace with a TraceStop, in each range.",
             .source = "Intel SDM vol. 3C, TraceStop", .remedy = kTraceRemedy, .kind = Kind::kLive,
             .needs = {needs::Pt(), Offered("num_address_ranges")},
             .after = {"pt.flow.exact", "pt.filter.requests"},
             .caught = {RigFault("pt-stop-range-ignored")}) {
  const perf::Bytes more = MakeScript(kSteps);
  for (unsigned range = 0; range < OfferOf(check).address_ranges; ++range) {
    check.Report(About(fmt::format("address range {}", range),
                       TryStop(check, {}, range, [&] { Run(more); })));
  }
}

PMUVET_CHECK(.id = "pt.filter.stop_in_one_page",
             .rule = "A stop range also ends a snapshot of one page, and the kernel survives it.",
             .source = "arch/x86/events/intel/pt.c:pt_handle_status",
             .remedy = "Use a kernel with Linux commit 1d9093457b24.", .kind = Kind::kLive,
             .needs = {needs::Pt(), Offered("num_address_ranges"), Offered("single_range_output")},
             .after = {"pt.filter.stop", "pt.snapshot.one_page"}, .risky = true,
             .caught = {RigFault("pt-stop-range-needs-topa")}) {
  check.Report(TryStop(check, {.bytes = 4096, .mode = perf::AuxBuffer::Mode::kSnapshot}, 0, [] {}));
}

}  // namespace
}  // namespace pmuvet::pt
