#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "expectations/loader/strict_yaml.h"

namespace pmuvet {

// The only use of yaml-cpp. Gives nothing, and at least one problem, if `bytes` do not parse.
std::optional<YamlNode> ParseYaml(const std::string& file, std::string_view bytes,
                                  Problems& problems);

}  // namespace pmuvet
