#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "expectations/loader/condition.h"
#include "expectations/loader/strict_yaml.h"

namespace pmuvet {

// Shell-style patterns, of which one must match. No pattern at all matches everything.
using Patterns = std::vector<std::string>;
bool Matches(const Patterns& patterns, const std::string& text);

// "a[1,3],b" gives "a[1,3]" and "b".
std::vector<std::string> SplitNodeSet(const std::string& nodes);

// The facts about a machine that a waiver or a known defect can be limited to.
struct Circumstances {
  std::string host;
  std::vector<std::string> model_names;  // "Sapphire Rapids", and its file's name
  std::uint64_t stepping = 0;
  std::optional<std::uint64_t> microcode;
  std::string kernel;
};

// A part that is left empty limits nothing. A fact that is not known is in no scope that names it.
struct MachineScope {
  Patterns hosts;
  Patterns models;
  std::vector<Range> steppings;
  std::vector<Range> microcodes;
  Patterns kernels;
  Patterns cores;

  // Leaves `cores` aside, which is held against each result.
  bool Covers(const Circumstances& machine) const;
};

// Each gives an empty value for null.
Patterns ReadPatterns(YamlFile& file, const YamlNode* node);
MachineScope ReadScope(YamlFile& file, const YamlNode* node);

}  // namespace pmuvet
