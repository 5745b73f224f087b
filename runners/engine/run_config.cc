#include "runners/engine/run_config.h"

#include "runners/engine/plan.h"

namespace pmuvet {

Library LoadLibrary(const LibraryOptions& options) {
  return Library::Load(!options.no_builtin, options.folders);
}

RunConfig::RunConfig(const CheckOptions& options, bool live)
    : library(LoadLibrary(options.library)) {
  Selection{options.only, options.skip}.Validate(AllChecks(), live);
  for (const std::string& path : options.waivers) {
    for (Waiver& waiver : LoadWaivers(path)) waivers.push_back(std::move(waiver));
  }
}

}  // namespace pmuvet
