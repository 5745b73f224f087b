#pragma once

#include <map>
#include <string>
#include <vector>

#include "expectations/loader/definitions.h"

namespace pmuvet {

// Values by key, as text. What is not shown, or not known, has no entry.
using PmuColumn = std::map<std::string, std::string>;

// What some CPUs of one core type show. Where they differ: "4 (CPUs 0-2), 8 (CPU 3)".
PmuColumn DecodePmu(const Snapshot& machine, const std::vector<const Cpu*>& cpus);

// What a model's file expects of a core type, before any case or override: "4 or 8".
PmuColumn ExpectedPmu(const Definitions& definitions, const Model& model, const Section& core);

// The keys that any of the columns has: area by area, as a file would state them, and then the
// bits that have no name.
std::vector<std::string> KeysOf(const std::vector<PmuColumn>& columns);

}  // namespace pmuvet
