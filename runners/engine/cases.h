#pragma once

#include <functional>

#include "fixtures/check/check.h"

namespace pmuvet {

// Runs the GoogleTest case of each of AllChecks(), in order. Each case calls `run` with its check.
// An exception from `run` ends the round, and is thrown again from here.
void RunGoogleTestCases(const std::function<void(const Check&)>& run);

}  // namespace pmuvet
