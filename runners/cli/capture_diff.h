#pragma once

#include "fixtures/machine/snapshot.h"

namespace pmuvet {

// `pmuvet diff` on two captures: prints the differences, and gives 1 if there are any.
// What one of the two kinds of input cannot show, such as a dump's kernel, is not compared.
int DiffCaptures(const Snapshot& before, const Snapshot& after);

}  // namespace pmuvet
