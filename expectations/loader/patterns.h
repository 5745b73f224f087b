#pragma once

#include <map>
#include <string>
#include <vector>

#include "expectations/loader/strict_yaml.h"

namespace pmuvet {

// Shell-style patterns, of which one must match. No pattern at all matches everything.
using Patterns = std::vector<std::string>;
bool Matches(const Patterns& patterns, const std::string& text);
// Empty for null.
Patterns ReadPatterns(YamlFile& file, const YamlNode* node);

// A pattern in which "[01-40]" means what it does to `pool -w`, and not one of 0, 1, 2, 3 and 4.
bool MatchesHost(const std::string& pattern, const std::string& host);
// "a[1,3],b" gives "a[1,3]" and "b".
std::vector<std::string> SplitNodeSet(const std::string& nodes);

// The findings that a waiver or a known defect is about. A finding must have each field it names.
struct FindingPattern {
  Patterns code;
  std::map<std::string, Patterns> fields;

  bool empty() const { return code.empty() && fields.empty(); }
};
// From the entries `code` and `fields` of `map`.
FindingPattern ReadFindingPattern(YamlFile& file, const YamlNode& map);

// An empty list or map would limit nothing, which is the opposite of what it looks like.
void RefuseEmpty(YamlFile& file, const YamlNode* node);

}  // namespace pmuvet
