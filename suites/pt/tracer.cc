#include "suites/pt/tracer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "fixtures/machine/identity.h"
#include "fixtures/measure/open.h"
#include "fixtures/measure/undisturbed.h"
#include "fixtures/support/text.h"
#include "suites/pt/flow_oracles.h"

namespace pmuvet::pt {
namespace {

// The linked libipt knows the packets of every capability up to EBX[8] of CPUID leaf 0x14.
bool MayBeNewerThanDecoder(const Context& check) {
  const Registers leaf = check.cpu().Cpuid(0x14).value_or({});
  return !check.core().known || leaf[kEax] > 1 || leaf[kEbx] >> 9 != 0;
}

}  // namespace

const Files& TracePmu(const Context& check) {
  const auto found = check.system().pmus.find("intel_pt");
  if (found == check.system().pmus.end()) Block("the kernel has no intel_pt PMU");
  return found->second;
}

Offer OfferOf(const Context& check) {
  Offer offer = ReadOffer(TracePmu(check));
  offer.needs_branches = std::ranges::count(ErrataOf(check), "BDM106") != 0;
  return offer;
}

Errata ErrataOf(const Context& check) {
  const Expected* stated = check.Find("pt.errata");
  return stated == nullptr ? Errata{"BDM70"} : stated->words();  // nearly every part has that one
}

bool CorruptsTma(const Context& check) {
  const bool guest = check.profile() != Profile::kMetal || Identify(check.cpu()).hypervisor;
  return guest && std::ranges::count(ErrataOf(check), "SKZ84") != 0;
}

perf::Attr TraceEvent(const Context& check, std::uint64_t config) {
  return {PmuType(TracePmu(check)), config};
}

Need Offered(const std::string& capability) {
  return {"the PT capability " + capability, [capability](Context& check) {
            if (Capability(TracePmu(check), capability) == 0) {
              Skip("this CPU's PT has no " + capability);
            }
          }};
}

perf::Bytes MakeScript(std::size_t steps) {
  perf::Bytes script(steps);
  std::uint64_t state = 1;
  for (std::uint8_t& step : script) {
    state = state * 6364136223846793005 + 1442695040888963407;  // Knuth's generator for MMIX
    step = state >> 56;
  }
  return script;
}

void Run(traced::Script script) { traced::Code().run_script(script.data(), script.size()); }

traced::Script Piece(traced::Script script, std::size_t piece, std::size_t pieces) {
  return script.first(script.size() * (piece + 1) / pieces).subspan(script.size() * piece / pieces);
}

void LeaveCpu(std::chrono::microseconds least) {
  const std::uint64_t before = perf::ContextSwitches();
  for (; perf::ContextSwitches() == before; least *= 2) usleep(least.count());
}

perf::Recorder OpenTrace(const Context& check, const Tracing& tracing) {
  std::vector<perf::Attr> attrs{TraceEvent(check, tracing.config).AuxAction(tracing.aux_action)};
  attrs.front().raw.aux_watermark = tracing.watermark;
  if (tracing.kernel) attrs.front().KernelOnly();
  attrs.insert(attrs.end(), tracing.members.begin(), tracing.members.end());
  perf::Recorder recorder = OpenOrFail(
      perf::Recorder::Open(attrs, {.ring_bytes = (tracing.members.empty() ? 16U : 256U) * 1024,
                                   .aux_bytes = tracing.bytes,
                                   .aux_mode = tracing.mode}),
      "a trace with config " + Hex(tracing.config));
  if (!tracing.filter.empty()) {
    if (const int error = recorder.group().leader().SetFilter(tracing.filter)) {
      Refused("an address filter", {error, "PERF_EVENT_IOC_SET_FILTER"});
    }
  }
  traced::Code();  // or its first call would be in the trace
  return recorder;
}

perf::Recording Believed(perf::Recording recording, perf::Tolerated tolerated) {
  RequireNoVmxGap(recording.records.aux);
  return RequireUndisturbed(std::move(recording), tolerated);
}

Packets PacketsOf(const Context& check, perf::ByteView trace, bool may_overflow) {
  PacketStream stream = DecodePackets(trace, ErrataOf(check));
  // The same work would overflow again when it is retried.
  if (!may_overflow && Count(stream.packets, Packet::kOverflow) != 0) traced::SlowScriptDown();
  return Usable(std::move(stream),
                {.overflow = may_overflow, .newer_packets = MayBeNewerThanDecoder(check)});
}

Trace Capture(Context& check, const Tracing& tracing, const std::function<void()>& workload) {
  return check.Retry([&] {
    Trace trace{Believed(OpenTrace(check, tracing).Record(workload), tracing.tolerated)};
    trace.packets = PacketsOf(check, trace.recording.trace, tracing.may_overflow);
    return trace;
  });
}

Trace Capture(Context& check, const Tracing& tracing, traced::Script script) {
  return Capture(check, tracing, [script] { Run(script); });
}

FaultingPage::FaultingPage() {
  void* page = mmap(nullptr, perf::PageSize(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) Refused("one page", {errno, "mmap"});
  page_ = {static_cast<std::uint8_t*>(page), perf::Unmap{perf::PageSize()}};
}

void FaultingPage::Touch() const {
  traced::Code().touch(page_.get());
  madvise(page_.get(), page_.get_deleter().size, MADV_DONTNEED);
}

}  // namespace pmuvet::pt
