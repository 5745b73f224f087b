#include "suites/pt/flow_oracles.h"

#include <fmt/core.h>

#include <algorithm>

#include "fixtures/check/stop.h"
#include "fixtures/support/text.h"

namespace pmuvet::pt {
namespace {

constexpr unsigned kPageFaultVector = 14;
constexpr unsigned kInterruptEvent = 1;  // a CFE's type
constexpr unsigned kFaultAddress = 0;    // an EVD's

std::string AtByte(std::uint64_t offset) { return fmt::format("at byte {} of the trace", offset); }

Finding Damaged(const Damage& damage) {
  return {.what = "trace",
          .expected = "decodes to its end",
          .observed = damage.problem,
          .detail = AtByte(damage.offset)};
}

std::string Describe(traced::Hop hop) {
  return fmt::format("{} -> {}", Place(hop.from), hop.to == 0 ? "nowhere" : Place(hop.to));
}
std::string Describe(std::uint64_t address) { return Place(address); }
std::string Describe(const Written& written) {
  return fmt::format("{:#x} in {} bytes, {}", written.payload, written.bytes,
                     written.ip == 0 ? "no FUP" : "FUP " + Place(written.ip));
}

// After the first difference a decoder is lost, so only that one is told.
template <typename T>
Findings FirstDifference(const char* what, std::span<const T> ran, std::span<const T> traced) {
  const auto [want, got] = std::ranges::mismatch(ran, traced);
  if (want == ran.end() && got == traced.end()) return {};
  return {{.what = what,
           .expected = want == ran.end() ? "no more" : Describe(*want),
           .observed = got == traced.end() ? "no more" : Describe(*got),
           .detail = fmt::format("number {} of {}; the trace has {}", want - ran.begin() + 1,
                                 ran.size(), traced.size())}};
}

void AtLeast(const std::string& what, std::size_t least, std::size_t count, Findings& findings) {
  if (count >= least) return;
  findings.push_back({what, fmt::format("at least {}", least), std::to_string(count)});
}

// Reports the first packet whose address `belongs` refuses. By erratum BDM70, a PSB+ may hold a FUP
// while nothing is being traced.
template <typename Predicate>
Findings StrayAddress(const Packets& packets, const Errata& errata, const char* what,
                      Predicate belongs) {
  const bool bdm70 = std::ranges::count(errata, "BDM70") != 0;
  bool tracing = false;
  const Packet* first = nullptr;
  std::size_t strays = 0;
  for (const Packet& packet : packets) {
    if (packet.kind == Packet::kEnable) tracing = true;
    if (packet.kind == Packet::kDisable) tracing = false;
    if (!packet.has_ip() || belongs(packet) || (bdm70 && packet.in_psb && !tracing)) continue;
    if (strays++ == 0) first = &packet;
  }
  if (first == nullptr) return {};
  // The address itself stays out of the report: it could give away where the kernel is.
  return {
      {.what = what,
       .expected = "0",
       .observed = std::to_string(strays),
       .detail = fmt::format("the first is in a {} {}", Name(first->kind), AtByte(first->offset))}};
}

bool IsFlow(const Packet& packet) {
  return packet.kind >= Packet::kTnt && packet.kind <= Packet::kFup && !packet.in_psb;
}

}  // namespace

std::string Name(Packet::Kind kind) {
  constexpr const char* kNames[] = {"PSB", "PSBEND", "TNT",   "TIP",       "TIP.PGE", "TIP.PGD",
                                    "FUP", "TSC",    "TMA",   "MTC",       "CYC",     "PTW",
                                    "CFE", "EVD",    "power", "TraceStop", "OVF",     "other"};
  return kNames[kind];
}

std::size_t Count(const Packets& packets, Packet::Kind kind) {
  return std::ranges::count(packets, kind, &Packet::kind);
}

std::string Place(std::uint64_t address) {
  const CodeRange script = traced::Code().script;
  return script.Contains(address) ? "script+" + Hex(address - script.begin) : Hex(address);
}

Findings About(const std::string& setting, Findings findings) {
  for (Finding& finding : findings) finding.what += " with " + setting;
  return findings;
}

Packets Usable(PacketStream stream, Leeway leeway) {
  if (!leeway.overflow && Count(stream.packets, Packet::kOverflow) != 0) {
    throw Disturbed("the trace overflowed inside the CPU");
  }
  if (!stream.damage) return std::move(stream.packets);
  if (stream.damage->unknown_opcode && leeway.newer_packets) {
    Skip("a packet " + AtByte(stream.damage->offset) + " may be newer than the linked libipt");
  }
  throw Fatal(Damaged(*stream.damage));
}

void RequireNoVmxGap(const std::vector<perf::AuxChunk>& chunks) {
  for (const perf::AuxChunk& chunk : chunks) {
    if ((chunk.flags & PERF_AUX_FLAG_PARTIAL) == 0) continue;
    Block("this CPU cannot trace while VMX is on; stop all guests and unload kvm_intel");
  }
}

Findings JudgeFraming(perf::ByteView trace, const Packets& packets, const perf::Records& records) {
  const std::size_t pads = std::ranges::find_if(trace, std::identity()) - trace.begin();
  if (pads == trace.size()) {
    return {{"trace", "packets", trace.empty() ? "empty" : "only padding"}};
  }
  Findings findings;
  if (packets.empty() || packets.front().offset != pads) {
    findings.push_back({"first packet", "PSB", "byte " + Hex(trace[pads])});
  } else if (const auto end = std::ranges::find(packets, false, &Packet::in_psb);
             end == packets.end() || std::any_of(packets.begin(), end, [](const Packet& packet) {
               return packet.kind >= Packet::kTnt && packet.kind <= Packet::kDisable;
             })) {
    findings.push_back({"first PSB+", "closed by PSBEND before any branch", "not closed"});
  }
  std::uint64_t announced = 0;
  for (const perf::AuxChunk& chunk : records.aux) {
    if (chunk.offset != announced) {
      findings.push_back({"offset of an AUX record", std::to_string(announced),
                          std::to_string(chunk.offset), Layer::kKernel});
    }
    announced = chunk.offset + chunk.size;
  }
  if (announced != trace.size()) {
    findings.push_back({"bytes in AUX records", std::to_string(trace.size()),
                        std::to_string(announced), Layer::kKernel, "against aux_head"});
  }
  if (records.trace_starts.empty()) {
    findings.push_back({"ITRACE_START records", "at least 1", "0", Layer::kKernel});
  }
  return findings;
}

Findings JudgeBranches(const std::vector<traced::Hop>& ran, const Flow& flow) {
  const traced::Workloads& code = traced::Code();
  std::vector<traced::Hop> inside;
  std::ranges::copy_if(flow.hops, std::back_inserter(inside), [&](traced::Hop hop) {
    return code.script.Contains(hop.from) && hop.from != code.script_exit;
  });
  Findings findings = FirstDifference<traced::Hop>("branch", ran, inside);
  if (!flow.damage) return findings;
  if (findings.empty()) return {Damaged(*flow.damage)};
  findings.front().detail +=
      fmt::format("; decoding ended {}: {}", AtByte(flow.damage->offset), flow.damage->problem);
  return findings;
}

Findings JudgeTargets(std::span<const std::uint64_t> ran, const Packets& packets, Part part,
                      std::size_t least) {
  const CodeRange script = traced::Code().script;
  std::vector<std::uint64_t> targets;
  for (const Packet& packet : packets) {
    // The way in is a TIP only if the compiler made it an indirect call.
    if (packet.kind == Packet::kTip && script.Contains(packet.value) &&
        packet.value != script.begin) {
      targets.push_back(packet.value);
    }
  }
  const std::size_t held = std::min(ran.size(), targets.size());
  if (part == Part::kStart) ran = ran.first(held);
  if (part == Part::kEnd) ran = ran.last(held);
  Findings findings = FirstDifference<std::uint64_t>("branch target", ran, targets);
  if (findings.empty()) AtLeast("branch targets", least, held, findings);
  return findings;
}

Findings JudgeExceptions(const Packets& packets, std::uint64_t at, std::size_t faults) {
  Packets flow;
  std::ranges::copy_if(packets, std::back_inserter(flow), IsFlow);
  std::size_t complete = 0;
  for (std::size_t i = 0; i + 2 < flow.size(); ++i) {
    complete += flow[i].kind == Packet::kFup && flow[i].value == at &&
                flow[i + 1].kind == Packet::kDisable && flow[i + 2].kind == Packet::kEnable &&
                flow[i + 2].value == at;
  }
  Findings findings;
  AtLeast("page faults traced at their load", faults, complete, findings);
  return findings;
}

Findings JudgeFaultEvents(const Packets& packets, std::uint64_t address, std::size_t faults) {
  const auto count = [&](Packet::Kind kind, unsigned type, std::uint64_t value) {
    return std::ranges::count_if(packets, [&](const Packet& packet) {
      return packet.kind == kind && packet.detail == type && packet.value == value;
    });
  };
  Findings findings;
  AtLeast("CFE packets of a page fault", faults,
          count(Packet::kCfe, kInterruptEvent, kPageFaultVector), findings);
  AtLeast("EVD packets with the faulting address", faults,
          count(Packet::kEvd, kFaultAddress, address), findings);
  return findings;
}

Findings JudgeFlood(const Packets& packets, const std::vector<std::uint64_t>& targets,
                    std::size_t passes) {
  std::size_t next = 0;
  std::size_t seen = 0;
  bool lost = false;
  for (const Packet& packet : packets) {
    lost |= packet.kind == Packet::kOverflow;
    const std::size_t index = std::ranges::find(targets, packet.value) - targets.begin();
    if (packet.kind != Packet::kTip || index == targets.size()) continue;
    if (index != next && !lost) {
      return {{.what = "packets lost without an OVF",
               .expected = fmt::format("jump {} of the pass", next + 1),
               .observed = fmt::format("jump {}", index + 1),
               .detail = AtByte(packet.offset)}};
    }
    next = (index + 1) % targets.size();
    lost = false;
    ++seen;
  }
  const std::size_t ran = passes * targets.size();
  const bool overflowed = Count(packets, Packet::kOverflow) != 0;
  if (overflowed ? seen != 0 && seen <= ran : seen == ran) return {};
  return {{"indirect jumps traced", (overflowed ? "1 to " : "") + std::to_string(ran),
           std::to_string(seen)}};
}

Findings JudgePrivilege(const Packets& packets, bool kernel, std::size_t entries,
                        const Errata& errata) {
  Findings findings = StrayAddress(
      packets, errata,
      kernel ? "user addresses in a kernel-only trace" : "kernel addresses in a user-only trace",
      [&](const Packet& packet) { return perf::IsKernelAddress(packet.value) == kernel; });
  // An overflow can swallow any number of them.
  AtLeast(kernel ? "entries to the kernel" : "returns from the kernel",
          Count(packets, Packet::kOverflow) == 0 ? entries : 1, Count(packets, Packet::kEnable),
          findings);
  return findings;
}

Findings JudgeRange(const Packets& packets, CodeRange range, const Errata& errata) {
  // TIP.PGD may name where the branch out of the range went.
  return StrayAddress(packets, errata, "addresses outside the filter", [&](const Packet& packet) {
    return packet.kind == Packet::kDisable || range.Contains(packet.value);
  });
}

Findings JudgeStop(const Packets& packets, const std::vector<perf::AuxChunk>* chunks) {
  const auto stop = std::ranges::find(packets, Packet::kStop, &Packet::kind);
  if (stop == packets.end()) return {{"TraceStop packets", "1", "0"}};
  if (chunks == nullptr) return {};
  const auto chunk = std::ranges::find_if(*chunks, [&](const perf::AuxChunk& candidate) {
    return stop->offset < candidate.offset + candidate.size;
  });
  const auto late = std::find_if(stop, packets.end(), IsFlow);
  if (late == packets.end()) return {};
  if (chunk != chunks->end() && late->offset >= chunk->offset + chunk->size) return {};
  return {{.what = "packets after TraceStop",
           .expected = "none",
           .observed = Name(late->kind),
           .detail = AtByte(late->offset)}};
}

Findings JudgeAbsent(const Packets& packets, const std::vector<Packet::Kind>& kinds) {
  if (packets.empty()) return {{"trace", "packets", "empty"}};
  Findings findings;
  for (const Packet::Kind kind : kinds) {
    if (const std::size_t count = Count(packets, kind); count != 0) {
      findings.push_back({Name(kind) + " packets", "0", std::to_string(count)});
    }
  }
  return findings;
}

Findings JudgePtwrites(const std::vector<Written>& written, const Packets& packets) {
  // A FUP that a TIP.PGD follows belongs to an interrupt, unless it is the first after the PTW and
  // names a PTWRITE that asked for one.
  const bool with_ip = !written.empty() && written.front().ip != 0;
  Packets flow;
  std::ranges::copy_if(packets, std::back_inserter(flow), [](const Packet& packet) {
    return packet.kind == Packet::kPtw || IsFlow(packet);
  });
  const auto is = [&](std::size_t i, Packet::Kind kind) {
    return i < flow.size() && flow[i].kind == kind;
  };
  std::vector<Written> traced;
  for (std::size_t i = 0; i < flow.size(); ++i) {
    if (!is(i, Packet::kPtw)) continue;
    const bool has_fup = is(i + 1, Packet::kFup) && (with_ip || !is(i + 2, Packet::kDisable));
    traced.push_back({flow[i].value, flow[i].detail, has_fup ? flow[i + 1].value : 0});
  }
  return FirstDifference<Written>("PTW packet", written, traced);
}

Findings JudgeTruncation(const std::vector<perf::AuxChunk>& chunks, std::size_t buffer_bytes,
                         bool one_region) {
  const auto cut = std::ranges::find_if(chunks, [](const perf::AuxChunk& chunk) {
    return (chunk.flags & PERF_AUX_FLAG_TRUNCATED) != 0;
  });
  const bool full = !chunks.empty() && chunks.back().offset + chunks.back().size == buffer_bytes;
  if (cut == chunks.end() && one_region && full) return {};
  if (cut == chunks.end()) return {{"TRUNCATED records", "1", "0"}};
  // The driver stops at the end of a page, and may keep one free.
  const std::uint64_t end = cut->offset + cut->size;
  if (buffer_bytes / 2 <= end && end <= buffer_bytes) return {};
  return {{"bytes up to the TRUNCATED record",
           fmt::format("{} to {}", buffer_bytes / 2, buffer_bytes), std::to_string(end),
           end > buffer_bytes ? Layer::kSilicon : Layer::kKernel}};
}

Findings JudgeDisabled(std::uint64_t later_ns_enabled, int cpu) {
  if (later_ns_enabled == 0) return {};
  return {{"event after its buffer filled", "disabled", "enabled", Layer::kKernel,
           fmt::format("its enabled time still grows, on CPU {}", cpu)}};
}

Findings JudgeWakeups(const std::vector<perf::AuxChunk>& chunks, std::size_t watermark,
                      const Tolerance& span) {
  std::uint64_t longest = 0;
  for (const perf::AuxChunk& chunk : chunks) longest = std::max(longest, chunk.size);
  const Finding finding{
      .what = "bytes in the longest AUX record",
      .expected = fmt::format("1 to {:.0f}", span.bound * static_cast<double>(watermark)),
      .observed = std::to_string(longest),
      .detail = fmt::format("aux_watermark is {}", watermark)};
  if (longest == 0) return {finding};
  Findings findings;
  span.Hold(static_cast<double>(longest) / static_cast<double>(watermark), finding, findings);
  return findings;
}

}  // namespace pmuvet::pt
