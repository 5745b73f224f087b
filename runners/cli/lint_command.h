#pragma once

#include <functional>
#include <string>
#include <vector>

#include "expectations/loader/library.h"
#include "expectations/loader/strict_yaml.h"
#include "runners/engine/options.h"

namespace pmuvet {

// Inventories are the business of runners/pool, which stands on this folder.
using InventoryReader = std::function<void(YamlFile&, const Library&)>;

// `pmuvet lint`. The files under `paths` are taken as one folder, on top of those in `options`.
int LintCommand(const std::vector<std::string>& paths, const LibraryOptions& options,
                const InventoryReader& read_inventory);

// `pmuvet schema`.
int SchemaCommand();

}  // namespace pmuvet
