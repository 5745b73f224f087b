#pragma once

#include "fixtures/support/unique_fd.h"
#include "runners/engine/cutoff.h"

namespace pmuvet {

// Keeps two runs off one PMU. It locks the PMUs' folder in sysfs, which every user can open and
// which leaves no file behind. The kernel drops the lock when its holder dies.
class PmuLock {
 public:
  // Waits for another holder, and says so, until the cutoff.
  explicit PmuLock(const Cutoff& cutoff, const char* folder = "/sys/bus/event_source/devices");

  // False if another run kept it. A machine that has no such folder has no PMU to share.
  bool may_run() const { return may_run_; }

 private:
  UniqueFd folder_;
  bool may_run_ = true;
};

}  // namespace pmuvet
