#pragma once

#include "suites/common/features.h"

// What checks share as `.needs`.
namespace pmuvet::needs {

// Blocks unless an expectation file describes this core type.
Need KnownModel();

// Skips on a dump, which shows no kernel.
Need System();

// Skips if the input holds no MSRs, and blocks if they could not be read.
Need Msrs();

// Skips on a dump, and blocks if the log could not be read.
Need KernelLog();

// These block without the privilege, and name it.
Need KernelCounting();
Need CpuWide();

// Skips without --long, and has the summary say so.
Need LongRun();

// These skip where the feature does not apply. On metal the model's file decides, so a check must
// also come after its area's `driver.bound`: then a missing feature is one failure, which blocks
// it. In a guest, and on an unknown model, what the machine advertises decides.
Need Having(Feature feature);
inline Need Pt() { return Having(Feature::kPt); }
inline Need Lbr() { return Having(Feature::kLbr); }
Need BranchStacks();  // an LBR on which events can ask for them
inline Need ArchLbr() { return Having(Feature::kArchLbr); }
inline Need Pebs() { return Having(Feature::kPebs); }
inline Need Topdown() { return Having(Feature::kTopdown); }  // of any kind
// The slots counter and PERF_METRICS.
inline Need TopdownMetrics() { return Having(Feature::kTopdownMetrics); }

}  // namespace pmuvet::needs
