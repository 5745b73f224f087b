#pragma once

#include <cstdint>
#include <vector>

#include "fixtures/machine/snapshot.h"

namespace pmuvet::pt {

// The bits of perf_event_attr.config, under their names in the PMU's format folder.
inline constexpr std::uint64_t kPt = 1U << 0;  // kBranch is obeyed; without this, it is implied
inline constexpr std::uint64_t kCyc = 1U << 1;
inline constexpr std::uint64_t kPwrEvt = 1U << 4;
inline constexpr std::uint64_t kFupOnPtw = 1U << 5;
inline constexpr std::uint64_t kMtc = 1U << 9;
inline constexpr std::uint64_t kTsc = 1U << 10;
inline constexpr std::uint64_t kNoRetComp = 1U << 11;
inline constexpr std::uint64_t kPtw = 1U << 12;
inline constexpr std::uint64_t kBranch = 1U << 13;
inline constexpr std::uint64_t kEvent = 1U << 31;
inline constexpr std::uint64_t kNoTnt = std::uint64_t{1} << 55;

// A field of four bits.
struct Period {
  static constexpr unsigned kValues = 16;

  constexpr std::uint64_t Set(unsigned value) const { return std::uint64_t{value} << shift; }
  constexpr unsigned In(std::uint64_t config) const { return config >> shift & (kValues - 1); }

  const char* name;
  unsigned shift;
};
inline constexpr Period kMtcPeriod{"mtc_period", 14};
inline constexpr Period kCycThresh{"cyc_thresh", 19};
inline constexpr Period kPsbPeriod{"psb_period", 24};

// The capabilities that the driver has read, and so what it should accept.
struct PtCaps {
  bool psb_cyc = false;
  bool mtc = false;
  bool ptwrite = false;
  bool power_event_trace = false;
  bool event_trace = false;
  bool tnt_disable = false;
  bool topa_multiple_entries = false;
  std::uint64_t mtc_periods = 0;
  std::uint64_t cycle_thresholds = 0;
  std::uint64_t psb_periods = 0;
  unsigned address_ranges = 0;
  bool needs_branches = false;   // erratum BDM106
  std::uint64_t newer_bits = 0;  // of format files that we do not know
};

PtCaps ReadCaps(const Files& pmu);

// The values that a bitmap of periods allows, and the one of them that is nearest to `wanted`.
std::vector<unsigned> ValuesIn(std::uint64_t bitmap);
unsigned Nearest(std::uint64_t bitmap, unsigned wanted);

// Whether a healthy kernel opens an event with this config.
bool Accepts(const PtCaps& caps, std::uint64_t config);

// AUX pages that are more than kernel.perf_event_mlock_kb gives a user on so many CPUs.
std::size_t PagesBeyondAllowance(std::size_t mlock_kb, std::size_t cpus, std::size_t page_bytes);

}  // namespace pmuvet::pt
