#include "expectations/loader/expectation.h"

#include <algorithm>

namespace pmuvet {

std::string Name(Evidence evidence) {
  if (evidence == Evidence::kCaptured) return "captured";
  return evidence == Evidence::kDerived ? "derived" : "provisional";
}

bool Expected::Allows(const Value& value) const {
  return std::find(any_of.begin(), any_of.end(), value) != any_of.end();
}

}  // namespace pmuvet
