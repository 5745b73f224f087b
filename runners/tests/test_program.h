#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "fixtures/support/files.h"
#include "fixtures/support/test_files.h"

namespace pmuvet {

struct Ran {
  int status;  // 128 + the signal, if one ended it
  std::string out;
  std::string err;
  double cpu_seconds = 0;
  double peak_bytes = 0;
};

// Runs a program, found on PATH, with no shell and no input.
inline Ran RunProgram(std::vector<std::string> words) {
  const TempFolder folder;
  const std::string out = folder / "out";
  const std::string err = folder / "err";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), O_WRONLY | O_CREAT, 0600);
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return {127, "", "cannot start " + words[0]};
  int status = 0;
  rusage usage{};
  wait4(child, &status, 0, &usage);
  const auto seconds = [](const timeval& time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  constexpr std::size_t kLimit = std::size_t{1} << 28;
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), ReadFile(out, kLimit),
          ReadFile(err, kLimit), seconds(usage.ru_utime) + seconds(usage.ru_stime),
          1024 * static_cast<double>(usage.ru_maxrss)};
}

// Runs the binary that users get.
inline Ran Pmuvet(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), PMUVET_PROGRAM);
  return RunProgram(std::move(arguments));
}

}  // namespace pmuvet
