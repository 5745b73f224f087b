#pragma once

#include "fixtures/check/context.h"
#include "fixtures/perf/records.h"
#include "fixtures/workloads/power.h"

namespace pmuvet::power {

// Follows the branch stacks of samples from inside the loop. Each must be the loop's taken branches
// that are `recorded`, newest first and with their targets, and the fullest must fill the buffer.
Findings FollowBranches(const Context& check, const std::vector<perf::Sample>& samples,
                        const BranchLoop& loop,
                        const std::function<bool(const LoopBranch&)>& recorded);

}  // namespace pmuvet::power
