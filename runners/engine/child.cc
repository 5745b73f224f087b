#include "runners/engine/child.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <cstring>
#include <system_error>

#include "fixtures/support/cpus.h"
#include "fixtures/support/files.h"
#include "fixtures/support/process.h"

namespace pmuvet {
namespace {

constexpr int kCouldNotPin = 125;

// Only the tick resets the count by which the kernel throttles samples. A nohz_full CPU keeps its
// tick for a process with a timer on its CPU time, even one that never expires.
void KeepTheTickRunning() {
  constexpr time_t kYear = time_t{365} * 24 * 3600;
  const itimerval never{.it_value = {.tv_sec = kYear}};
  setitimer(ITIMER_VIRTUAL, &never, nullptr);
}

std::string DescribeEnd(int status, int cpu) {
  if (WIFSIGNALED(status)) return fmt::format("crashed: {}", strsignal(WTERMSIG(status)));
  if (WEXITSTATUS(status) == kCouldNotPin) return fmt::format("cannot run on CPU {} any more", cpu);
  return fmt::format("ended with status {} before it had a result", WEXITSTATUS(status));
}

}  // namespace

ChildReport RunInChild(int cpu, std::chrono::seconds deadline, const Cutoff& cutoff,
                       const std::function<std::string()>& work) try {
  Process child(Process::kOwnGroup, [&](int pipe) {
    const rlimit no_core_file{};
    setrlimit(RLIMIT_CORE, &no_core_file);
    const ScopedPin pin(cpu);
    if (!pin) return kCouldNotPin;
    KeepTheTickRunning();
    return WriteAll(pipe, work() + "\n") ? 0 : 1;
  });

  ChildReport report;
  const auto time_is_up = Cutoff::Clock::now() + deadline;
  while (report.trouble.empty() && !report.line.ends_with('\n')) {
    const std::size_t before = report.line.size();
    // Wake seldom: on the child's CPU, each time would disturb its measurement.
    if (!child.Read(report.line, std::chrono::seconds(1))) break;
    if (report.line.size() > before) continue;
    if (!cutoff.Reason().empty()) {
      report = {.trouble = cutoff.Reason(), .cut_off = true};
    } else if (Cutoff::Clock::now() > time_is_up) {
      report.trouble = fmt::format("timed out after {} s", deadline.count());
    }
  }

  const std::optional<int> status = child.Kill();
  if (!status) {
    report.trouble = fmt::format("process {} hangs in the kernel and cannot be killed", child.id());
  } else if (report.trouble.empty() && !report.line.ends_with('\n')) {
    report.trouble = DescribeEnd(*status, cpu);
  }
  return report;
} catch (const std::system_error& error) {
  return {.trouble = "cannot start: " + error.code().message()};
}

}  // namespace pmuvet
