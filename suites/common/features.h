#pragma once

#include <optional>
#include <string>

#include "fixtures/check/context.h"

namespace pmuvet {

enum class Feature { kPt, kLbr, kArchLbr, kTopdown, kTopdownMetrics, kPebs };

std::string Name(Feature feature);

// The line of the model's file that demands the feature of this core type. Null where what the
// machine advertises decides: in a guest, on an unknown model, or if parts of the model differ.
const Expected* Demand(const Context& check, Feature feature);

// Whether checks of the feature apply to this core type.
bool Applies(const Context& check, Feature feature);

// Linux refuses every branch stack on an architectural LBR that filters by privilege level, and not
// by kind of branch.
bool RefusesBranchStacks(const Cpu& cpu);

// Whether the core has all the counters in its model's file. Without leaf 0x23, a hybrid part
// enumerates only those that its core types share, and Linux adds the rest in a guest too.
bool HasModelsCounters(const Context& check);

// Microcode that makes TSX safe on Skylake needs general counter 3 (IA32_PMC3) for itself.
bool YieldsCounterToTsx(const Files& core_pmu);

// Nothing if /proc/cpuinfo shows no flags.
std::optional<bool> HasCpuFlag(const System& system, const std::string& flag);

// Whether the kernel fell back to the driver for CPU models that it does not know.
bool IsGenericDriver(const Files& core_pmu);

}  // namespace pmuvet
