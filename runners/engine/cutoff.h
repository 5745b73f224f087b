#pragma once

#include <chrono>
#include <string>

namespace pmuvet {

// Says when a run must end early: after a signal, or at its deadline.
class Cutoff {
 public:
  using Clock = std::chrono::steady_clock;

  Cutoff() = default;
  explicit Cutoff(std::chrono::seconds limit) : deadline_(Clock::now() + limit) {}

  // From now on SIGINT, SIGTERM and SIGHUP only ask for an end, so that reports are still written.
  static void CatchSignals();

  // Why the run must end, or nothing.
  std::string Reason() const;

 private:
  Clock::time_point deadline_ = Clock::time_point::max();
};

}  // namespace pmuvet
