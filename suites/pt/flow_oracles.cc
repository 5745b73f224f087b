#include "suites/pt/flow_oracles.h"

#include <fmt/core.h>

#include <algorithm>

namespace pmuvet::pt {
namespace {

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

std::string AtByte(std::uint64_t offset) { return fmt::format("at byte {} of the trace", offset); }

Finding Undecodable(const Damage& damage) {
  return {.what = "trace",
          .expected = "decodes to its end",
          .observed = damage.problem,
          .detail = AtByte(damage.offset),
          .code = "undecodable"};
}

std::size_t CountOf(const Packets& packets, Packet::Kind kind) {
  return std::ranges::count(packets, kind, &Packet::kind);
}

Addresses TargetsIn(const Packets& packets) {
  const CodeRange script = traced::Code().script;
  Addresses targets;
  for (const Packet& packet : packets) {
    if (packet.kind != Packet::kTip || !script.Contains(packet.value)) continue;
    // The way in is a TIP only if the compiler made it an indirect call.
    if (packet.value != script.begin) targets.push_back(packet.value);
  }
  return targets;
}

std::size_t ExceptionsAt(const Packets& packets, std::uint64_t address) {
  Packets flow;
  std::ranges::copy_if(packets, std::back_inserter(flow), IsFlow);
  std::size_t exceptions = 0;
  for (std::size_t i = 0; i + 2 < flow.size(); ++i) {
    exceptions += flow[i].kind == Packet::kFup && flow[i].value == address &&
                  flow[i + 1].kind == Packet::kDisable && flow[i + 2].kind == Packet::kEnable &&
                  flow[i + 2].value == address;
  }
  return exceptions;
}

Flood FollowFlood(const Packets& packets, const Addresses& targets) {
  Flood flood;
  bool lost = false;
  for (const Packet& packet : packets) {
    lost |= packet.kind == Packet::kOverflow;
    const auto target = std::ranges::find(targets, packet.value);
    if (packet.kind != Packet::kTip || target == targets.end()) continue;
    const std::size_t found = target - targets.begin() + 1;
    flood = {flood.jumps + 1, lost ? found : flood.found % targets.size() + 1, found,
             packet.offset};
    if (flood.found != flood.due) break;
    lost = false;
  }
  return flood;
}

Packets StrayAddresses(const Packets& packets, const Errata& errata,
                       const std::function<bool(const Packet&)>& belongs) {
  // By erratum BDM70, a PSB+ may hold a FUP while nothing is being traced.
  const bool bdm70 = std::ranges::count(errata, "BDM70") != 0;
  bool tracing = false;
  Packets strays;
  for (const Packet& packet : packets) {
    if (packet.kind == Packet::kEnable) tracing = true;
    if (packet.kind == Packet::kDisable) tracing = false;
    if (bdm70 && packet.in_psb && !tracing) continue;
    if (packet.has_ip() && !belongs(packet)) strays.push_back(packet);
  }
  return strays;
}

Packets BranchesAfterStop(const Packets& packets, const AuxChunks& chunks) {
  const auto stop = std::ranges::find(packets, Packet::kStop, &Packet::kind);
  if (stop == packets.end()) return {};
  const auto chunk = std::ranges::find_if(
      chunks, [&](const perf::AuxChunk& one) { return stop->offset < one.offset + one.size; });
  const std::uint64_t restart = chunk == chunks.end() ? UINT64_MAX : chunk->offset + chunk->size;
  Packets late;
  std::copy_if(stop, packets.end(), std::back_inserter(late),
               [&](const Packet& packet) { return IsFlow(packet) && packet.offset < restart; });
  return late;
}

std::vector<Ptwrite> PtwritesIn(const Packets& packets, bool fup_on_ptw) {
  Packets flow;
  std::ranges::copy_if(packets, std::back_inserter(flow), [](const Packet& packet) {
    return packet.kind == Packet::kPtw || IsFlow(packet);
  });
  const auto is = [&](std::size_t i, Packet::Kind kind) {
    return i < flow.size() && flow[i].kind == kind;
  };
  std::vector<Ptwrite> ptwrites;
  for (std::size_t i = 0; i < flow.size(); ++i) {
    if (!is(i, Packet::kPtw)) continue;
    // A FUP that a TIP.PGD follows belongs to an interrupt, unless the PTW asked for one.
    const bool has_fup = is(i + 1, Packet::kFup) && (fup_on_ptw || !is(i + 2, Packet::kDisable));
    ptwrites.push_back({flow[i].value, flow[i].detail, has_fup ? flow[i + 1].value : 0});
  }
  return ptwrites;
}

std::optional<std::uint64_t> TruncatedAt(const AuxChunks& chunks, std::size_t buffer_bytes,
                                         bool one_region) {
  std::uint64_t end = 0;
  for (const perf::AuxChunk& chunk : chunks) {
    end = chunk.offset + chunk.size;
    if ((chunk.flags & PERF_AUX_FLAG_TRUNCATED) != 0) return end;
  }
  return one_region && end == buffer_bytes ? std::optional(end) : std::nullopt;
}

}  // namespace pmuvet::pt
