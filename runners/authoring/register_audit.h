#pragma once

#include <vector>

#include "runners/authoring/violation.h"

namespace pmuvet {

// Runs the static checks that need neither a model's file nor a kernel. None waits for its
// prerequisites, so one broken rule does not hide the next.
std::vector<Violation> AuditRegisters(const Snapshot& capture);

}  // namespace pmuvet
