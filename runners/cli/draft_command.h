#pragma once

#include <string>
#include <vector>

#include "runners/engine/options.h"

namespace pmuvet {

// `pmuvet draft`. With no files, it drafts from this machine. `name` may be empty.
int DraftCommand(const std::vector<std::string>& files, const std::string& name,
                 const LibraryOptions& options);

}  // namespace pmuvet
