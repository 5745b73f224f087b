#pragma once

#include "expectations/loader/definitions.h"
#include "expectations/loader/strict_yaml.h"

namespace pmuvet {

// Finds what no single file shows: a missing or circular `extends`, and two files of one layer that
// claim the same machine. It cuts each bad `extends`, so that the rest can still be resolved.
void CheckConsistency(Definitions& definitions, Problems& problems);

}  // namespace pmuvet
