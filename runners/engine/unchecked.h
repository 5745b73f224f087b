#pragma once

#include <string>
#include <vector>

#include "fixtures/check/context.h"

// What a run says nothing about.
namespace pmuvet {

// If CPUs that we cannot run on may be all that a hybrid part has of one core type, says which they
// are. Otherwise, nothing.
std::string WhyCoresAreHidden(const Snapshot& machine);

// CPUs and core types that were not seen and, for a file, the live checks.
std::vector<std::string> UncheckedOfMachine(const Subject& subject, bool live);

// What the checks themselves say that they left out, a line for each reason.
std::vector<std::string> UncheckedOfResults(const std::vector<Result>& results);

}  // namespace pmuvet
