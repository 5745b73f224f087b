#include "runners/engine/child.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <optional>
#include <thread>

#include "fixtures/support/cpus.h"
#include "fixtures/support/files.h"
#include "fixtures/support/unique_fd.h"

namespace pmuvet {
namespace {

using Clock = Cutoff::Clock;

constexpr int kCouldNotPin = 125;

// Only the tick resets the count by which the kernel throttles samples. A nohz_full CPU keeps its
// tick for a process with a timer on its CPU time, even one that never expires.
void KeepTheTickRunning() {
  constexpr time_t kYear = time_t{365} * 24 * 3600;
  const itimerval never{.it_value = {.tv_sec = kYear}};
  setitimer(ITIMER_VIRTUAL, &never, nullptr);
}

[[noreturn]] void BeTheChild(pid_t parent, int cpu, int pipe,
                             const std::function<std::string()>& work) noexcept {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);
  const ScopedPin pin(cpu);
  if (!pin) _exit(kCouldNotPin);
  KeepTheTickRunning();
  _exit(WriteAll(pipe, work() + "\n") ? 0 : 1);
}

// Leaves the child a zombie, so that its id still names its process group and no other.
bool HasEnded(pid_t child) {
  siginfo_t info{};
  return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

// The wait status; none if the child is stuck in the kernel, where no signal reaches it.
std::optional<int> KillAndReap(pid_t child) {
  kill(-child, SIGKILL);
  PullToThisCpu(child);  // it cannot die while a real-time task holds its own
  const auto give_up = Clock::now() + std::chrono::seconds(20);
  for (auto pause = std::chrono::microseconds(50); Clock::now() < give_up; pause += pause / 2) {
    int status = 0;
    if (waitpid(child, &status, WNOHANG) != 0) return status;
    std::this_thread::sleep_for(pause);
  }
  return std::nullopt;
}

std::string DescribeEnd(int status, int cpu) {
  if (WIFSIGNALED(status)) return fmt::format("crashed: {}", strsignal(WTERMSIG(status)));
  if (WEXITSTATUS(status) == kCouldNotPin) return fmt::format("cannot run on CPU {} any more", cpu);
  return fmt::format("ended with status {} before it had a result", WEXITSTATUS(status));
}

}  // namespace

ChildReport RunInChild(int cpu, std::chrono::seconds deadline, const Cutoff& cutoff,
                       const std::function<std::string()>& work) {
  std::array<int, 2> ends{-1, -1};
  const bool have_pipe = pipe2(ends.data(), O_CLOEXEC) == 0;
  const UniqueFd reading(ends[0]);
  UniqueFd writing(ends[1]);
  std::signal(SIGCHLD, SIG_DFL);  // if our caller ignores it, there would be no status to wait for
  std::fflush(nullptr);
  const pid_t parent = getpid();
  const pid_t child = have_pipe ? fork() : -1;
  if (child < 0) return {.trouble = fmt::format("cannot start: {}", std::strerror(errno))};
  if (child == 0) BeTheChild(parent, cpu, writing.get(), work);
  setpgid(child, child);
  writing.Close();

  ChildReport report;
  const auto time_is_up = Clock::now() + deadline;
  while (!report.line.ends_with('\n') && report.trouble.empty()) {
    pollfd readable{reading.get(), POLLIN, 0};
    const bool ended = HasEnded(child);
    std::array<char, 1 << 14> block;
    // Wake seldom: on the child's CPU, each time would disturb its measurement.
    const bool ready = poll(&readable, 1, ended ? 0 : 1000) > 0;
    const ssize_t count = ready ? read(reading.get(), block.data(), block.size()) : 0;
    if (count > 0) {
      report.line.append(block.data(), count);
    } else if (ended) {
      break;
    } else if (!cutoff.Reason().empty()) {
      report = {.trouble = cutoff.Reason(), .cut_off = true};
    } else if (Clock::now() > time_is_up) {
      report.trouble = fmt::format("timed out after {} s", deadline.count());
    } else if (ready) {
      // The pipe has closed, and the child is on its way out.
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  const std::optional<int> status = KillAndReap(child);
  if (!status) {
    report.trouble = fmt::format("process {} hangs in the kernel and cannot be killed", child);
  } else if (report.trouble.empty() && !report.line.ends_with('\n')) {
    report.trouble = DescribeEnd(*status, cpu);
  }
  return report;
}

}  // namespace pmuvet
