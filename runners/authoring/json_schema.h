#pragma once

#include <string>

namespace pmuvet {

// A JSON Schema (draft 7) of expectation and waiver files, for editors. It accepts what the loader
// does, but cannot see what depends on two values or two files.
std::string JsonSchema();

}  // namespace pmuvet
