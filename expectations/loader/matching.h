#pragma once

#include <string>
#include <vector>

#include "expectations/loader/definitions.h"

namespace pmuvet {

// The machine's core types as leaf 0x1A alone tells them, with nothing expected.
std::vector<CoreType> SortCores(const Snapshot& machine);

// The file for this machine, or null.
const Model* FindModel(const Definitions& definitions, const Snapshot& machine);

// The model of the same vendor whose values are most like this machine's, or null.
const Model* NearestModel(const Definitions& definitions, const Snapshot& machine);

// The drafts that apply to a machine: its model's file, and overrides.
std::vector<std::string> UnreviewedFiles(const Definitions& definitions, const Snapshot& machine);

}  // namespace pmuvet
