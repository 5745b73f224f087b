#include "runners/engine/options.h"

namespace pmuvet {

std::vector<std::string> ToFlags(const RunOptions& options) {
  std::vector<std::string> words;
  if (!options.profile.empty()) words = {"--profile", options.profile};
  for (const auto& folder : options.library.folders) {
    words.insert(words.end(), {"--expectations", folder});
  }
  if (options.library.no_builtin) words.emplace_back("--no-builtin-expectations");
  for (const auto& file : options.waivers) words.insert(words.end(), {"--waivers", file});
  if (!options.cpus.empty()) words.insert(words.end(), {"--cpus", options.cpus});
  if (options.risky) words.emplace_back("--risky");
  if (options.long_run) words.emplace_back("--long");
  if (options.emulated) words.emplace_back("--emulated");
  return words;
}

}  // namespace pmuvet
