#include "suites/pt/config.h"

#include <algorithm>
#include <bit>

#include "fixtures/perf/sysfs_pmu.h"

namespace pmuvet::pt {
namespace {

constexpr std::uint64_t kWhole = Period::kValues - 1;
constexpr std::uint64_t kKnownBits = kPt | kCyc | kPwrEvt | kFupOnPtw | kMtc | kTsc | kNoRetComp |
                                     kPtw | kBranch | kEvent | kNoTnt | kMtcPeriod.Set(kWhole) |
                                     kCycThresh.Set(kWhole) | kPsbPeriod.Set(kWhole);

}  // namespace

PtCaps ReadCaps(const Files& pmu) {
  const perf::SysfsPmu sysfs(pmu);
  const auto cap = [&](const char* name) { return sysfs.Capability(name, 16); };
  PtCaps caps{.psb_cyc = cap("psb_cyc") != 0,
              .mtc = cap("mtc") != 0,
              .ptwrite = cap("ptwrite") != 0,
              .power_event_trace = cap("power_event_trace") != 0,
              .event_trace = cap("event_trace") != 0,
              .tnt_disable = cap("tnt_disable") != 0,
              .topa_multiple_entries = cap("topa_multiple_entries") != 0,
              .mtc_periods = cap("mtc_periods"),
              .cycle_thresholds = cap("cycle_thresholds"),
              .psb_periods = cap("psb_periods"),
              .address_ranges = static_cast<unsigned>(cap("num_address_ranges"))};
  for (const std::string& name : pmu.List("format")) {
    caps.newer_bits |= sysfs.FormatMask(name) & ~kKnownBits;
  }
  return caps;
}

std::vector<unsigned> ValuesIn(std::uint64_t bitmap) {
  std::vector<unsigned> values;
  for (unsigned value = 0; value < Period::kValues; ++value) {
    if ((bitmap >> value & 1) != 0) values.push_back(value);
  }
  return values;
}

unsigned Nearest(std::uint64_t bitmap, unsigned wanted) {
  const std::vector<unsigned> values = ValuesIn(bitmap);
  const auto distance = [&](unsigned value) {
    return std::max(value, wanted) - std::min(value, wanted);
  };
  return values.empty() ? 0 : std::ranges::min(values, {}, distance);
}

bool Accepts(const PtCaps& caps, std::uint64_t config) {
  const auto asks = [&](std::uint64_t bits) { return (config & bits) != 0; };
  const auto listed = [&](Period period, std::uint64_t legal) {
    return (legal >> period.In(config) & 1) != 0;
  };
  if (asks(~kKnownBits)) return false;
  // 0 is always a legal PSB period and cycle threshold, but is an MTC period like any other.
  if (asks(kCyc | kCycThresh.Set(kWhole) | kPsbPeriod.Set(kWhole)) &&
      !(caps.psb_cyc && listed(kPsbPeriod, caps.psb_periods | 1) &&
        listed(kCycThresh, caps.cycle_thresholds | 1))) {
    return false;
  }
  if (asks(kMtc | kMtcPeriod.Set(kWhole)) && !(caps.mtc && listed(kMtcPeriod, caps.mtc_periods))) {
    return false;
  }
  if (asks(kPwrEvt) && !caps.power_event_trace) return false;
  if (asks(kEvent) && !caps.event_trace) return false;
  if (asks(kNoTnt) && !caps.tnt_disable) return false;
  if (asks(kPtw | kFupOnPtw) && !(caps.ptwrite && asks(kPtw))) return false;
  return asks(kPt) ? asks(kBranch) || !caps.needs_branches : !asks(kBranch);
}

std::size_t PagesBeyondAllowance(std::size_t mlock_kb, std::size_t cpus, std::size_t page_bytes) {
  return std::bit_ceil(mlock_kb * 1024 / page_bytes * cpus + 1);
}

}  // namespace pmuvet::pt
