#pragma once

#include <sched.h>

#include <stdexcept>
#include <string>

#include "fixtures/machine/identity.h"
#include "fixtures/machine/probe.h"
#include "fixtures/measure/measure.h"

namespace pmuvet::cost {

// The machine lacks what a benchmark measures. The message is that feature's name.
class Missing : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// This machine, of which only the PMUs are read.
inline const System& ThisSystem() {
  static const System kSystem{.pmus = ProbePmus()};
  return kSystem;
}

// The PMU that counts on the calling thread's CPU. Throws Missing, naming `feature`, without one.
inline const Files& CorePmuFor(const std::string& feature) {
  const std::string name = CorePmuName(ThisSystem(), sched_getcpu());
  if (name.empty()) throw Missing(feature + " (there is no core PMU)");
  return ThisSystem().pmus.at(name);
}

inline perf::Attr CyclesFor(const std::string& feature) {
  // The first PMU needs no naming, and kernels from before hybrid parts refuse it.
  const std::uint32_t type = PmuType(CorePmuFor(feature));
  return perf::Attr::Hardware(PERF_COUNT_HW_CPU_CYCLES, type == PERF_TYPE_RAW ? 0 : type);
}

}  // namespace pmuvet::cost
