#include "suites/pt/time_oracles.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string_view>

#include "suites/pt/flow_oracles.h"

namespace pmuvet::pt {
namespace {

constexpr std::uint64_t kTscMask = (std::uint64_t{1} << 56) - 1;
constexpr unsigned kCrystalBits = 16;  // in a TMA
constexpr unsigned kMtcBits = 8;
// The MTC after a TMA may be of the same period, or come after a few that were dropped. Real traces
// show that at period 3; a shorter period is given as much time, and can only be unconfirmed.
constexpr unsigned kFurthestFirstStep = 4;
constexpr unsigned kRecordedPeriod = 3;
// Two bytes of CYC. The manual leaves the counter's width open; we take it to be at least this.
constexpr std::uint64_t kFullestShortCyc = 0xfff;

}  // namespace

Findings JudgeTsc(const Packets& packets, std::uint64_t before, std::uint64_t after) {
  const std::uint64_t span = after - before;
  std::uint64_t latest = 0;
  std::size_t stamped_psbs = 0;
  for (const Packet& packet : packets) {
    if (packet.kind != Packet::kTsc) continue;
    const std::uint64_t elapsed = (packet.value - before) & kTscMask;
    if (elapsed < latest || elapsed > span) {
      return {{.what = "TSC packet",
               .expected =
                   fmt::format("{:#x} to {:#x}", (before + latest) & kTscMask, after & kTscMask),
               .observed = fmt::format("{:#x}", packet.value),
               .detail =
                   fmt::format("at byte {}, against RDTSC and the packet before", packet.offset)}};
    }
    latest = elapsed;
    stamped_psbs += packet.in_psb;
  }
  const std::size_t psbs = std::max<std::size_t>(Count(packets, Packet::kPsbEnd), 1);
  if (stamped_psbs >= psbs) return {};
  return {{"PSB+ with a TSC packet", std::to_string(psbs), std::to_string(stamped_psbs)}};
}

std::optional<double> CrystalError(const Packets& packets, double tsc_per_crystal) {
  std::optional<double> worst;
  std::uint64_t tsc = 0;
  const Packet* previous = nullptr;
  std::uint64_t previous_edge = 0;
  for (const Packet& packet : packets) {
    if (packet.kind == Packet::kTsc) tsc = packet.value;
    if (packet.kind != Packet::kTma) continue;
    const std::uint64_t edge = tsc - packet.detail;  // the TSC when the crystal last ticked
    if (previous != nullptr) {
      const double due = static_cast<double>((edge - previous_edge) & kTscMask) / tsc_per_crystal;
      const double counted = static_cast<std::uint16_t>(packet.value - previous->value);
      worst =
          std::max(worst.value_or(0), std::abs(std::remainder(counted - due, 1 << kCrystalBits)));
    }
    previous = &packet;
    previous_edge = edge;
  }
  return worst;
}

Findings JudgeCrystal(const Packets& packets, double tsc_per_crystal, const Tolerance& ticks) {
  const std::optional<double> error = CrystalError(packets, tsc_per_crystal);
  if (!error) return {{"TMA packets", "at least 2", std::to_string(Count(packets, Packet::kTma))}};
  Findings findings;
  ticks.Hold(*error,
             {.what = "crystal ticks between two TMA packets",
              .expected = fmt::format("within {} of the TSC's", ticks.bound),
              .observed = fmt::format("{:.1f} out", *error),
              .detail = fmt::format("CPUID leaf 0x15 gives {} TSC ticks to each", tsc_per_crystal)},
             findings);
  return findings;
}

Findings JudgeMtc(const Packets& packets, const MtcRun& run, const Tolerance& dropped) {
  const std::size_t count = Count(packets, Packet::kMtc);
  const Finding miscount{"MTC packets", fmt::format("{} to {}", run.least, run.most),
                         std::to_string(count)};
  if (count == 0 || count > run.most) return {miscount};

  // A TMA holds the crystal count, and so the low bits of what the next MTC must follow.
  const unsigned anchored_mask = (1U << std::min(kMtcBits, kCrystalBits - run.period)) - 1;
  const unsigned furthest_step = kFurthestFirstStep
                                 << (kRecordedPeriod - std::min(run.period, kRecordedPeriod));
  std::size_t gaps = 0, anchors = 0, missed_anchors = 0;
  const Packet* previous = nullptr;
  for (const Packet& packet : packets) {
    if (packet.kind == Packet::kOverflow) previous = nullptr;
    if (packet.kind == Packet::kMtc && previous != nullptr && previous->kind == Packet::kMtc) {
      gaps += static_cast<std::uint8_t>(packet.value - previous->value) != 1;
    } else if (packet.kind == Packet::kMtc && previous != nullptr) {
      ++anchors;
      missed_anchors +=
          ((packet.value - (previous->value >> run.period)) & anchored_mask) > furthest_step;
    }
    if (packet.kind == Packet::kMtc || packet.kind == Packet::kTma) previous = &packet;
  }
  const auto share = [](std::size_t part, std::size_t whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
  };
  Findings findings;
  if (count < run.least) dropped.Hold(share(run.least - count, run.least), miscount, findings);
  dropped.Hold(
      share(gaps, count),
      {"MTC packets that do not follow the one before",
       fmt::format("at most {:g}%", 100 * dropped.bound), fmt::format("{} of {}", gaps, count)},
      findings);
  if (2 * missed_anchors > anchors) {
    findings.push_back({"MTC packets that do not follow their TMA", "0",
                        fmt::format("{} of {}", missed_anchors, anchors)});
    findings.back().unconfirmed = run.period < kRecordedPeriod;
  }
  return findings;
}

std::uint64_t TracedCycles(const Packets& packets) {
  std::uint64_t cycles = 0;
  bool tracing = false;
  for (const Packet& packet : packets) {
    if (packet.kind == Packet::kEnable) tracing = true;
    if (packet.kind == Packet::kDisable) tracing = false;
    if (packet.kind == Packet::kCyc && tracing) cycles += packet.value;
  }
  return cycles;
}

Findings JudgeCycles(const Packets& packets, std::uint64_t counted, const Tolerance& share) {
  const std::uint64_t traced = TracedCycles(packets);
  Findings findings;
  share.Hold(static_cast<double>(traced) / static_cast<double>(counted) - 1,
             {.what = "cycles in CYC packets",
              .expected = fmt::format("{}, within {:g}%", counted, 100 * share.bound),
              .observed = std::to_string(traced),
              .detail = "against the cycle counter, in user mode"},
             findings);
  return findings;
}

Findings JudgeCycleThreshold(const Packets& packets, unsigned threshold, const Tolerance& share) {
  const std::uint64_t least = threshold == 0 ? 0 : std::uint64_t{1} << (threshold - 1);
  if (Count(packets, Packet::kCyc) == 0) return {{"CYC packets", "some", "0"}};
  // The count starts afresh with the trace and after an OVF, and a PSB+ or an OVF may force a CYC.
  std::size_t count = 0, early = 0;
  bool unbroken = false;
  for (std::size_t i = 0; i + 1 < packets.size(); ++i) {
    const Packet& packet = packets[i];
    if (packet.kind == Packet::kOverflow || packet.kind == Packet::kDisable) unbroken = false;
    if (packet.kind != Packet::kCyc) continue;
    // Before its counter wraps, the CPU sends a CYC alone, and the rest with the next packet.
    std::uint64_t cycles = packet.value;
    while (i + 2 < packets.size() && packets[i + 1].kind == Packet::kCyc) {
      cycles += packets[++i].value;
    }
    // A counter that is too narrow for the threshold wraps one short of it.
    const bool wrapped = cycles >= kFullestShortCyc && cycles + 1 == least;
    if (unbroken && !packet.in_psb && packets[i + 1].kind != Packet::kOverflow) {
      ++count;
      early += cycles < least && !wrapped;
    }
    unbroken = true;
  }
  if (early == 0) return {};
  Findings findings;
  share.Hold(
      static_cast<double>(early) / static_cast<double>(count),
      {fmt::format("CYC packets of under {} cycles", least),
       fmt::format("at most {:g}%", 100 * share.bound), fmt::format("{} of {}", early, count)},
      findings);
  return findings;
}

Findings JudgeLateCycles(const Packets& packets, unsigned threshold,
                         std::uint64_t cycles_per_branch, const Tolerance& share) {
  constexpr unsigned kFullShortTnt = 6;  // the code around the loop seldom fills one
  const std::uint64_t overdue = std::uint64_t{1} << threshold;  // twice the threshold
  std::size_t count = 0, late = 0;
  std::uint64_t silent = 0;
  const Packet* previous = nullptr;  // the last TNT, unless the count has started afresh since
  for (const Packet& packet : packets) {
    if (packet.kind == Packet::kCyc || packet.kind == Packet::kEnable ||
        packet.kind == Packet::kOverflow) {
      previous = nullptr;
    }
    if (packet.kind != Packet::kTnt || packet.detail < kFullShortTnt) continue;
    // The lesser holds whether a TNT is timed by its first branch or by its last.
    silent = previous == nullptr
                 ? 0
                 : silent + std::min(previous->detail, packet.detail) * cycles_per_branch;
    previous = &packet;
    ++count;
    late += silent >= overdue;
  }
  if (late == 0) return {};
  Findings findings;
  share.Hold(
      static_cast<double>(late) / static_cast<double>(count),
      {fmt::format("TNT packets {} or more cycles after the last CYC", overdue),
       fmt::format("at most {:g}%", 100 * share.bound), fmt::format("{} of {}", late, count)},
      findings);
  return findings;
}

std::size_t PsbGap(perf::ByteView trace) {
  // No run of other packets can spell a PSB, so a search finds them without decoding.
  constexpr std::string_view kPsb = "\2\x82\2\x82\2\x82\2\x82\2\x82\2\x82\2\x82\2\x82";
  const std::uint8_t* const end = trace.data() + trace.size();
  const auto find = [&](const std::uint8_t* from) {
    return static_cast<const std::uint8_t*>(memmem(from, end - from, kPsb.data(), kPsb.size()));
  };
  const std::uint8_t* const first = trace.empty() ? nullptr : find(trace.data());
  if (first == nullptr) return 0;
  const std::uint8_t* last = first;
  std::size_t gaps = 0;
  for (const std::uint8_t* next = nullptr; (next = find(last + kPsb.size())) != nullptr; ++gaps) {
    last = next;
  }
  return gaps == 0 ? 0 : (last - first) / gaps;
}

Findings JudgePsbGap(std::size_t gap, unsigned period, const Tolerance& early,
                     const Tolerance& late) {
  const double doublings =
      std::log2(static_cast<double>(gap) / static_cast<double>(PsbBytes(period)));
  Findings findings;
  (doublings < 0 ? early : late)
      .Hold(doublings,
            {"bytes between PSBs", fmt::format("about {}", PsbBytes(period)),
             gap == 0 ? "no second PSB" : std::to_string(gap)},
            findings);
  return findings;
}

}  // namespace pmuvet::pt
