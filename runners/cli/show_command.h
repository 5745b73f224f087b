#pragma once

#include <string>

#include "runners/engine/options.h"

namespace pmuvet {

// `pmuvet show`. With neither a file nor a model, it shows this machine.
struct ShowOptions {
  std::string file;
  std::string model;
  bool list_models = false;
  bool json = false;
};

int ShowCommand(const ShowOptions& show, const LibraryOptions& options);

}  // namespace pmuvet
