// Address ranges that confine a trace, or end it.
#include "fixtures/perf/address_filter.h"
#include "suites/pt/trace_assertions.h"
#include "suites/pt/tracer.h"

namespace pmuvet::pt {
namespace {

using traced::Code;
using traced::MakeScript;
using traced::Piece;
using traced::Run;

constexpr std::size_t kSteps = 100;

// Puts `action` on `code` into address range number `range`. The ranges before it repeat the action
// on code that does not run.
std::string FilterText(unsigned range, const char* action, CodeRange code) {
  const std::uint64_t idle = Code().touch_load;
  std::string text;
  for (unsigned earlier = 0; earlier < range; ++earlier) {
    text += perf::AddressFilter(action, idle, idle + 1) + ",";
  }
  return text + perf::AddressFilter(action, code.begin, code.end);
}

PMUVET_CHECK(.id = "pt.filter.ranges",
             .rule = "Each address range confines a trace to its code, exact to the byte.",
             .source = "Intel SDM vol. 3C, filtering by IP", .remedy = kTraceRemedy,
             .kind = Kind::kLive, .needs = {needs::Pt(), HasCap("num_address_ranges")},
             .after = {"pt.flow.exact", "pt.filter.requests"},
             .caught = {RigFault("pt-filter-ignored")}) {
  const perf::Bytes script = MakeScript(kSteps);
  // TIP.PGD may name where the branch out of the range went.
  const auto belongs = [](const Packet& packet) {
    return packet.kind == Packet::kDisable || Code().script.Contains(packet.value);
  };
  for (unsigned range = 0; range < CapsOf(check).address_ranges; ++range) {
    const TracedRun run =
        Capture(check, {.filter = FilterText(range, "filter", Code().script)}, [&] {
          Code().flood(1);
          Run(Piece(script, 0, 2));
          Code().neighbour();
          Run(Piece(script, 1, 2));
        });
    const std::string with = fmt::format(" with address range {}", range);
    EXPECT_THAT(StrayAddresses(run.packets, ErrataOf(check), belongs), AreNone())
        << As{"stray_address", "addresses outside the filter" + with};
    ExpectTargetsOf(script, run.packets, with);
  }
}

// The trace holds the script, and then ends at the code in the stop range.
void ExpectStop(Context& check, Tracing tracing, unsigned range, const std::string& with) {
  // Only a stream's AUX records tell what follows the stop from what follows a restart.
  const bool stream = tracing.mode == perf::AuxBuffer::Mode::kStream;
  const perf::Bytes script = MakeScript(kSteps);
  tracing.filter =
      FilterText(range, "stop", {AddressOf(Code().flood), Code().flood_targets.back()});
  const TracedRun run = Capture(check, tracing, [&] {
    Run(script);
    Code().flood(1);
    if (stream) Run(script);
  });
  const auto stop = std::ranges::find(run.packets, Packet::kStop, &Packet::kind);
  ASSERT_THAT(stop != run.packets.end(), IsTrue("1", "0"))
      << As{"no_trace_stop", "TraceStop packets" + with};
  if (stream) {
    ASSERT_THAT(BranchesAfterStop(run.packets, run.records.aux), AreNone())
        << As{"after_trace_stop", "packets after TraceStop" + with};
  }
  ExpectTargetsOf(script, Packets(run.packets.begin(), stop), with);
}

PMUVET_CHECK(.id = "pt.filter.stop",
             .rule = "Entering a stop range ends the trace with a TraceStop, in each range.",
             .source = "Intel SDM vol. 3C, TraceStop", .remedy = kTraceRemedy, .kind = Kind::kLive,
             .needs = {needs::Pt(), HasCap("num_address_ranges")},
             .after = {"pt.flow.exact", "pt.filter.requests"},
             .caught = {RigFault("pt-stop-range-ignored")}) {
  for (unsigned range = 0; range < CapsOf(check).address_ranges; ++range) {
    ExpectStop(check, {}, range, fmt::format(" with address range {}", range));
  }
}

PMUVET_CHECK(.id = "pt.filter.stop_in_one_page",
             .rule = "A stop range also ends a snapshot of one page, and the kernel survives it.",
             .source = "arch/x86/events/intel/pt.c:pt_handle_status",
             .remedy =
                 "Use a kernel with Linux commit 1d9093457b24 (\"perf/x86/intel/pt: Fix crash with "
                 "stop filters in single-range mode\").",
             .kind = Kind::kLive,
             .needs = {needs::Pt(), HasCap("num_address_ranges"), HasCap("single_range_output")},
             .after = {"pt.filter.stop", "pt.snapshot.one_page"}, .risky = true,
             .caught = {RigFault("pt-stop-range-needs-topa")}) {
  ExpectStop(check, {.bytes = 4096, .mode = perf::AuxBuffer::Mode::kSnapshot}, 0, "");
}

}  // namespace
}  // namespace pmuvet::pt
