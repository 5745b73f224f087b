#pragma once

#include <string>
#include <vector>

#include "fixtures/machine/snapshot.h"

namespace pmuvet {

struct CaptureDifference {
  std::string core;  // empty if it concerns the whole machine
  std::string what;  // a field, or the path of a file
  std::string before;
  std::string after;

  bool operator==(const CaptureDifference&) const = default;
};

// What one of the two kinds of input cannot show, such as a dump's kernel, is not compared.
std::vector<CaptureDifference> CompareCaptures(const Snapshot& before, const Snapshot& after);

// `pmuvet diff` on two captures: prints the differences, and gives 1 if there are any.
int DiffCaptures(const Snapshot& before, const Snapshot& after);

}  // namespace pmuvet
