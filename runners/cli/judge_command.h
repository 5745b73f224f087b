#pragma once

#include <string>
#include <vector>

#include "runners/engine/options.h"

namespace pmuvet {

// `pmuvet judge`. A file that cannot be read is named, and the others are still reported.
int JudgeCommand(const std::vector<std::string>& files, const std::string& host_file,
                 const CheckOptions& options, const OutputOptions& output);

// `pmuvet capture`. With no file, it writes to standard output.
int CaptureCommand(const std::string& file, bool emulated);

}  // namespace pmuvet
