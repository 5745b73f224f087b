#pragma once

#include <string>
#include <vector>

#include "runners/engine/options.h"

namespace pmuvet {

struct PoolOptions {
  std::vector<std::string> nodes;
  std::vector<std::string> excluded;
  std::string inventory;
  bool sudo = false;
  std::string remote_folder = "/tmp";
  std::vector<std::string> clush_options;
  // Shorter than a lone run's, as a hung host holds up the report of all.
  RunOptions run{.timeout_seconds = 900};
};

int PoolCommand(const PoolOptions& options, const OutputOptions& output);

}  // namespace pmuvet
