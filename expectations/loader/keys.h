#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "expectations/loader/expectation.h"
#include "expectations/loader/strict_yaml.h"
#include "fixtures/machine/field_table.h"

namespace pmuvet {

// Something that an expectation file can state: a register field, or a key from keys/*.yaml.
struct Key {
  enum Type { kFlag, kNumber, kHex, kText, kNumbers, kWords, kTolerance };

  std::string name;
  Type type = kNumber;
  std::string about;
  std::vector<std::string> values;   // of a text or of words; empty if any will do
  std::optional<Expected> fallback;  // its default, which applies to unknown models too
  const Field* field = nullptr;
  std::size_t index = 0;  // in AllKeys()
  // Of a tolerance that was renamed. Stored files may state it under its former name, in a unit
  // of which `former_per` make one of today's.
  std::string former_name;
  double former_per = 1;
};

// The register fields in the order of their table, then the declared keys.
const std::vector<Key>& AllKeys();

// By its name or its former name. Null if there is no such key.
const Key* FindKey(std::string_view name);

// The next part of each name that starts with `prefix`: "" gives the areas, and "pt." gives
// "present", "max_subleaf" and so on. Former names count too.
const std::vector<std::string>& NamesUnder(std::string_view prefix);

// The keys that a file such as keys/lbr.yaml declares.
std::vector<Key> ReadKeyFile(YamlFile& file, const YamlNode& root);

}  // namespace pmuvet
