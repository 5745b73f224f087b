#pragma once

#include <string>
#include <vector>

#include "runners/engine/options.h"

namespace pmuvet {

// Each path is a results file, or a folder that holds one or the journal of an unfinished run.
int ReportCommand(const std::vector<std::string>& paths, const OutputOptions& output);

// Of two results, or of two captures.
int DiffCommand(const std::string& before, const std::string& after, bool verbose);

}  // namespace pmuvet
