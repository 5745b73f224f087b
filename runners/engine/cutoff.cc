#include "runners/engine/cutoff.h"

#include <csignal>
#include <cstring>

namespace pmuvet {
namespace {

volatile std::sig_atomic_t caught_signal = 0;

}  // namespace

void Cutoff::CatchSignals() {
  struct sigaction action {};
  action.sa_handler = [](int signal) { caught_signal = signal; };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  const bool under_nohup = std::signal(SIGHUP, SIG_IGN) == SIG_IGN;
  if (!under_nohup) sigaction(SIGHUP, &action, nullptr);
  // A reader that has gone must not cost the reports.
  std::signal(SIGPIPE, SIG_IGN);
}

std::string Cutoff::Reason() const {
  if (caught_signal != 0) return std::string("interrupted by SIG") + sigabbrev_np(caught_signal);
  return Clock::now() < deadline_ ? "" : "the run reached its --timeout";
}

}  // namespace pmuvet
