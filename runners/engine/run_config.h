#pragma once

#include <vector>

#include "expectations/loader/library.h"
#include "expectations/loader/waivers.h"
#include "runners/engine/options.h"

namespace pmuvet {

// Throws InputError.
Library LoadLibrary(const LibraryOptions& options);

// What machines are compared with, and what is waived.
struct RunConfig {
  // Throws InputError for a bad file, or a pattern that matches no check.
  RunConfig(const CheckOptions& options, bool live);

  Library library;
  std::vector<Waiver> waivers;
};

}  // namespace pmuvet
