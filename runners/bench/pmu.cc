#include "runners/bench/pmu.h"

#include <sched.h>

#include "fixtures/machine/identity.h"
#include "fixtures/machine/probe.h"

namespace pmuvet::cost {

const System& ThisSystem() {
  static const System kSystem{.pmus = ProbePmus()};
  return kSystem;
}

const Files& CorePmuFor(const std::string& feature) {
  const std::string name = CorePmuName(ThisSystem(), sched_getcpu());
  if (name.empty()) throw Missing(feature + " (there is no core PMU)");
  return ThisSystem().pmus.at(name);
}

perf::Attr CyclesFor(const std::string& feature) {
  // The first PMU needs no naming, and kernels from before hybrid parts refuse it.
  const std::uint32_t type = PmuType(CorePmuFor(feature));
  return perf::Attr::Hardware(PERF_COUNT_HW_CPU_CYCLES, type == PERF_TYPE_RAW ? 0 : type);
}

}  // namespace pmuvet::cost
