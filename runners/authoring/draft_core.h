#pragma once

#include <string>
#include <vector>

#include "expectations/loader/definitions.h"
#include "runners/authoring/draft.h"
#include "runners/authoring/register_audit.h"

namespace pmuvet {

// One core type in one capture.
struct Specimen {
  const Snapshot* machine;
  std::vector<const Cpu*> cpus;
  std::vector<Violation> violations;
};

// States how the specimens differ from the nearest microarchitecture. Of several that are as near,
// it takes one that `relative` extends.
Draft::Core DraftCore(const Definitions& definitions, const std::vector<Specimen>& specimens,
                      const Model* relative);

}  // namespace pmuvet
