#pragma once

#include <string>
#include <vector>

#include "expectations/loader/selector.h"

namespace pmuvet {

// A known kernel defect or erratum, and the findings that it causes.
struct Defect {
  std::string id;
  std::string title;
  std::string layer;
  std::string cause;
  std::string fixed_by;  // empty if no fix is known
  std::string link;

  Patterns checks;
  FindingPattern finding;
  MachineSelector scope;
};

// Those in expectations/defects, which are built in.
const std::vector<Defect>& KnownDefects();

}  // namespace pmuvet
