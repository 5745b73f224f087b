#pragma once

#include <string>

#include "runners/engine/plan.h"

namespace pmuvet {

// `pmuvet list`.
int ListCommand(const Selection& selection, bool json);

// `pmuvet explain`, for a check or a known defect.
int ExplainCommand(const std::string& id);

}  // namespace pmuvet
