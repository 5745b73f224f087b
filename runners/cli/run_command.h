#pragma once

#include <string>

#include "runners/engine/options.h"

namespace pmuvet {

// `pmuvet run`.
int RunCommand(const RunOptions& options, const OutputOptions& output);

// `pmuvet run --resume`: finishes the run whose journal is in `output.folder`.
int ResumeCommand(OutputOptions output);

}  // namespace pmuvet
