#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "expectations/loader/keys.h"
#include "fixtures/machine/snapshot.h"

// What a machine shows, in the words of an expectation file.

namespace pmuvet {

// In the order of AllKeys(). What the input does not show has no entry.
using Observation = std::map<const Key*, Value>;

// The sysfs files of the core PMU that serves `cpu`, or null.
const Files* CorePmu(const Snapshot& machine, const Cpu& cpu);

Observation ObserveFields(const Cpu& cpu);

// The keys whose values follow from those fields, such as lbr.kind.
Observation DeriveTraits(const Observation& fields);

// What sysfs and the auxiliary vector say. Of a fallback driver, which says nothing about the
// model, only the name is taken.
Observation ObserveSystem(const Snapshot& machine, const Cpu& cpu);

// Whether the kernel drives this CPU as it does any model that it does not know.
bool HasFallbackDriver(const Snapshot& machine, const Cpu& cpu);

// The set bits of the PMU's registers that no field names, by register: "CPUID 0x14.0 EBX".
std::map<std::string, std::uint64_t> UnnamedBits(const Cpu& cpu);

}  // namespace pmuvet
