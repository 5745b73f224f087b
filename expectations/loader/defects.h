#pragma once

#include <map>
#include <string>
#include <vector>

#include "expectations/loader/scope.h"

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
  Patterns code;
  std::map<std::string, Patterns> fields;
  Patterns what;
  Patterns expected;
  Patterns observed;
  Patterns detail;
  MachineScope scope;
};

// Those in expectations/defects, which are built in.
const std::vector<Defect>& KnownDefects();

}  // namespace pmuvet
