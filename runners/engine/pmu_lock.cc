#include "runners/engine/pmu_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <cstdio>
#include <thread>

namespace pmuvet {

PmuLock::PmuLock(const Cutoff& cutoff, const char* folder)
    : folder_(open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  constexpr int kPausesBeforeSaying = 50;
  for (int pauses = 0; flock(folder_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;) {
    may_run_ = cutoff.Reason().empty();
    if (!may_run_) return;
    if (++pauses == kPausesBeforeSaying) {
      std::fputs("pmuvet: waiting for another run on this machine to end\n", stderr);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

}  // namespace pmuvet
