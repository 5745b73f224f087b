#pragma once

#include "expectations/loader/library.h"
#include "expectations/loader/strict_yaml.h"

namespace pmuvet {

// Finds values that cannot all be true of one part, once inheritance, cases and overrides have been
// applied. It looks at what the files of `layer` have a hand in.
void FindContradictions(const Library& library, int layer, Problems& problems);

}  // namespace pmuvet
