#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "expectations/loader/strict_yaml.h"
#include "fixtures/machine/snapshot.h"

namespace pmuvet {

struct Range {
  std::uint64_t from = 0;
  std::uint64_t to = UINT64_MAX;
};

// Numbers, and {from: A, to: B} or {min: A, max: B} with either end left out. Empty for null.
std::vector<Range> ReadRanges(YamlFile& file, const YamlNode* node, std::uint64_t max);

// True, too, if there are no ranges.
bool Contains(const std::vector<Range>& ranges, std::uint64_t value);

// Which machines a file, or a case within it, applies to. What is left empty always holds.
struct Condition {
  std::string vendor;
  std::vector<Range> family;
  std::vector<Range> models;
  std::vector<Range> steppings;
  std::vector<Range> microcode;
  std::uint32_t pvr_mask = 0;
  std::uint32_t pvr_value = 0;
  std::string platform;  // POWER: the ISA mode, as AT_PLATFORM names it
  std::optional<bool> guest;
  std::string hypervisor;

  // False, too, if the machine does not show what is asked about.
  bool Holds(const Snapshot& machine, const Cpu& cpu) const;
  // Whether some machine could meet both.
  bool Overlaps(const Condition& other) const;
};

// The keys of a `match`, which name a part, and those of a `when` or an `override`.
const std::vector<std::string>& MatchKeys();
const std::vector<std::string>& ConditionKeys();
const std::vector<std::string>& HypervisorNames();

Condition ReadCondition(YamlFile& file, const YamlNode* node, const std::vector<std::string>& keys);

// "GenuineIntel family 6 model 0x97, 0x9a stepping 2 to 4".
std::string Describe(const Condition& condition);

}  // namespace pmuvet
