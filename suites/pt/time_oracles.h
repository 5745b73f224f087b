#pragma once

#include <cstdint>
#include <optional>

#include "fixtures/check/tolerance.h"
#include "suites/pt/decode.h"

// Whether the packets that a period or a clock calls for come when they should.
namespace pmuvet::pt {

// `before` and `after` are from RDTSC, on the traced CPU.
Findings JudgeTsc(const Packets& packets, std::uint64_t before, std::uint64_t after);

// The largest miss, in crystal ticks, of a TMA's count against the TSC and the TMA before it.
// Nothing if there are fewer than two.
std::optional<double> CrystalError(const Packets& packets, double tsc_per_crystal);
Findings JudgeCrystal(const Packets& packets, double tsc_per_crystal, const Tolerance& ticks);

struct MtcRun {
  unsigned period = 0;
  std::size_t least = 0;  // how many periods the workload certainly saw end
  std::size_t most = 0;   // and how many ended while the event was open
};
Findings JudgeMtc(const Packets& packets, const MtcRun& run, const Tolerance& dropped);

// The CYC packets from each TIP.PGE to its TIP.PGD.
std::uint64_t TracedCycles(const Packets& packets);
Findings JudgeCycles(const Packets& packets, std::uint64_t counted, const Tolerance& share);

// The trace ran for many times the threshold's cycles.
Findings JudgeCycleThreshold(const Packets& packets, unsigned threshold, const Tolerance& share);

// The trace is of a loop whose one branch takes at least `cycles_per_branch` to come round. So TNT
// bits prove that time has passed, whatever the CYC packets say, and a slow CPU only sends more.
Findings JudgeLateCycles(const Packets& packets, unsigned threshold,
                         std::uint64_t cycles_per_branch, const Tolerance& share);

// The mean distance between PSBs, or 0 if there are fewer than two.
std::size_t PsbGap(perf::ByteView trace);
constexpr std::size_t PsbBytes(unsigned period) { return std::size_t{2048} << period; }
Findings JudgePsbGap(std::size_t gap, unsigned period, const Tolerance& early,
                     const Tolerance& late);

}  // namespace pmuvet::pt
