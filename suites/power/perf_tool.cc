#include "suites/power/perf_tool.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "fixtures/support/text.h"
#include "fixtures/support/unique_fd.h"
#include "suites/power/registers.h"

namespace pmuvet::power {
namespace {

std::string ReadSome(int fd) {
  std::string text(64 * 1024, '\0');
  std::size_t size = 0;
  while (size < text.size()) {
    const ssize_t got = read(fd, &text[size], text.size() - size);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) break;
    size += got;
  }
  text.resize(size);
  return text;
}

}  // namespace

std::optional<std::string> AskPerfForRegisters() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw std::system_error(errno, std::generic_category(), "pipe");
  }
  const UniqueFd from_perf(ends[0]);
  pid_t child = 0;
  int error = 0;
  {
    const UniqueFd to_us(ends[1]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, to_us.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, to_us.get(), STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    std::array<const char*, 4> words = {"perf", "record", "-I?", nullptr};
    error = posix_spawnp(&child, words[0], &actions, nullptr,
                         const_cast<char* const*>(words.data()), environ);
    posix_spawn_file_actions_destroy(&actions);
  }
  if (error == ENOENT) return std::nullopt;
  if (error != 0) throw std::system_error(error, std::generic_category(), "starting perf");
  std::string output = ReadSome(from_perf.get());
  kill(child, SIGKILL);  // in case it has more to say
  waitpid(child, nullptr, 0);
  return output;
}

std::optional<std::uint64_t> ParseOfferedRegisters(std::string_view output) {
  constexpr std::string_view kHeading = "available registers:";
  const std::size_t start = output.find(kHeading);
  if (start == std::string_view::npos) return std::nullopt;
  output.remove_prefix(start + kHeading.size());
  std::uint64_t offered = 0;
  for (const std::string_view word : Split(output.substr(0, output.find('\n')), ' ')) {
    const std::string name = Lower(Trim(word));
    for (unsigned number = 0; number < kRegisterCount; ++number) {
      if (name == RegisterName(number)) offered |= Bit(number);
    }
  }
  return offered;
}

}  // namespace pmuvet::power
