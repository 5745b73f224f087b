#pragma once

#include <string>
#include <vector>

#include "expectations/loader/selector.h"

namespace pmuvet {

// A lab's decision to accept a result for now. The check still runs.
struct Waiver {
  Patterns checks;
  std::string defect;
  FindingPattern finding;
  Patterns what;  // of a finding, or the reason of a result that has none
  std::vector<std::string> outcomes{"fail"};
  MachineSelector scope;
  std::string reason;
  std::string link;
  std::string expires;  // its last day, as YYYY-MM-DD in UTC; empty if it has none
  std::string source;   // file:line
};

std::vector<Waiver> ReadWaivers(YamlFile& file);

// Throws InputError, with every problem in the file on a line of its own.
std::vector<Waiver> LoadWaivers(const std::string& path);

}  // namespace pmuvet
