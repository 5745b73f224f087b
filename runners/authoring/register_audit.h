#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fixtures/machine/snapshot.h"

namespace pmuvet {

// An architectural rule that a machine's registers break, whatever its model.
struct Violation {
  std::string check;
  std::string what;        // usually a field
  std::optional<int> cpu;  // the first of the core type; nothing if it concerns them all
  std::string text;        // "is 0x0, but should be not 0 (pt.mtc is 1)"

  bool SameAs(const Violation& other) const {
    return check == other.check && what == other.what && cpu == other.cpu;
  }
};

// Runs the static checks that need neither a model's file nor a kernel. None waits for its
// prerequisites, so one broken rule does not hide the next.
std::vector<Violation> AuditRegisters(const Snapshot& capture);

}  // namespace pmuvet
