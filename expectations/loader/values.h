#pragma once

#include <optional>
#include <string>

#include "expectations/loader/expectation.h"
#include "expectations/loader/keys.h"
#include "expectations/loader/strict_yaml.h"

namespace pmuvet {

// The evidence of values that do not state their own. Dumps show CPUID and little else.
struct EvidenceRule {
  std::optional<Evidence> cpuid;
  std::optional<Evidence> other;

  std::optional<Evidence> For(const Key& key) const {
    return key.field != nullptr && key.field->place.msr == 0 ? cpuid : other;
  }
};

// What the `evidence` entry of `map` says, or else `outer`.
EvidenceRule ReadEvidenceRule(YamlFile& file, const YamlNode& map, EvidenceRule outer);

// A plain value, or a map with `value`, `any_of` or `bound`. Nothing if it is wrong.
std::optional<Expected> ReadExpected(YamlFile& file, const YamlNode& node, const Key& key,
                                     EvidenceRule evidence);

// As a file would state it, but with no quotes: "true", "0x249", "[BDM70, SKD022]".
std::string Format(const Key& key, const Value& value);

// "4 or 8".
std::string Format(const Key& key, const Expected& expected);

}  // namespace pmuvet
