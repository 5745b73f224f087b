#include "runners/pool/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include "fixtures/support/files.h"
#include "fixtures/support/unique_fd.h"

namespace pmuvet {
namespace {

constexpr int kNotInstalled = 127;

void Require(bool done, const char* what) {
  if (!done) throw std::system_error(errno, std::generic_category(), what);
}

[[noreturn]] void Execute(std::vector<std::string>& command, int input, int output) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(input, STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  // Or Python would hold back progress, and cut lines where the two streams meet.
  setenv("PYTHONUNBUFFERED", "1", 1);
  // clush copies a host's unsent input at every write. Let it reuse that memory, not map it anew.
  setenv("MALLOC_MMAP_THRESHOLD_", "33554432", 0);
  setenv("MALLOC_TRIM_THRESHOLD_", "1073741824", 0);
  unsetenv("GZIP");  // or gzip would write a warning into its output
  std::vector<char*> words(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
  execvp(words[0], words.data());
  _exit(kNotInstalled);
}

UniqueFd FileInMemory(std::string_view contents) {
  UniqueFd file(memfd_create("pmuvet", MFD_CLOEXEC));
  Require(WriteAll(file.get(), contents) && lseek(file.get(), 0, SEEK_SET) == 0, "memfd");
  return file;
}

pid_t Start(std::vector<std::string>& command, int input, int output) {
  std::signal(SIGCHLD, SIG_DFL);  // if our caller ignores it, there would be no status to wait for
  const pid_t child = fork();
  Require(child >= 0, "fork");
  if (child == 0) Execute(command, input, output);
  setpgid(child, child);
  return child;
}

// Whether the program succeeded.
bool Await(pid_t child, const std::string& if_not_installed) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0) Require(errno == EINTR, "waitpid");
  if (WIFEXITED(status) && WEXITSTATUS(status) == kNotInstalled) throw InputError(if_not_installed);
  return status == 0;
}

// Ends with the program, as an ssh that stays to share its connection may keep the pipe open.
void ReadLines(pid_t child, int pipe, const Cutoff& cutoff,
               const std::function<void(std::string_view)>& on_line,
               const std::function<void()>& on_wake) {
  std::string partial;
  std::array<char, 1 << 16> block;
  while (cutoff.Reason().empty()) {
    if (on_wake) on_wake();
    siginfo_t ended{};
    waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT);
    pollfd readable{pipe, POLLIN, 0};
    if (poll(&readable, 1, ended.si_pid == 0 ? 200 : 0) <= 0) {
      if (ended.si_pid == 0) continue;
      return;
    }
    const ssize_t count = read(pipe, block.data(), block.size());
    if (count <= 0) return;
    std::string_view rest(block.data(), count);
    for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;) {
      on_line(partial.append(rest.substr(0, end)));
      partial.clear();
      rest.remove_prefix(end + 1);
    }
    partial += rest;
  }
}

}  // namespace

bool RunClusterShell(std::vector<std::string> command, std::string_view input, const Cutoff& cutoff,
                     const std::function<void(std::string_view line)>& on_line,
                     const std::function<void()>& on_wake) {
  const UniqueFd file = FileInMemory(input);
  std::array<int, 2> ends{};
  Require(pipe2(ends.data(), O_CLOEXEC) == 0, "pipe");
  const UniqueFd reading(ends[0]);
  UniqueFd writing(ends[1]);
  const pid_t child = Start(command, file.get(), writing.get());
  writing.Close();

  ReadLines(child, reading.get(), cutoff, on_line, on_wake);
  if (!cutoff.Reason().empty()) kill(-child, SIGKILL);
  return Await(child, "pool needs ClusterShell's " + command[0] + ": install clustershell");
}

std::string Gzip(std::string_view bytes) {
  const UniqueFd input = FileInMemory(bytes);
  const UniqueFd output = FileInMemory("");
  std::vector<std::string> command = {"gzip"};
  if (!Await(Start(command, input.get(), output.get()), "pool needs gzip on this machine")) {
    throw InputError("gzip failed on this machine");
  }
  std::string packed(lseek(output.get(), 0, SEEK_END), '\0');
  Require(pread(output.get(), packed.data(), packed.size(), 0) == std::ssize(packed), "memfd");
  return packed;
}

}  // namespace pmuvet
