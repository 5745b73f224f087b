#include "runners/pool/subprocess.h"

#include <cstdlib>

#include "fixtures/support/files.h"
#include "fixtures/support/process.h"

namespace pmuvet {
namespace {

void SetUpPython() {
  // Or Python would hold back progress, and cut lines where the two streams meet.
  setenv("PYTHONUNBUFFERED", "1", 1);
  // clush copies a host's unsent input at every write. Let it reuse that memory, not map it anew.
  setenv("MALLOC_MMAP_THRESHOLD_", "33554432", 0);
  setenv("MALLOC_TRIM_THRESHOLD_", "1073741824", 0);
}

}  // namespace

bool RunClusterShell(const std::vector<std::string>& command, std::string_view input,
                     const Cutoff& cutoff,
                     const std::function<void(std::string_view line)>& on_line,
                     const std::function<void()>& on_wake) {
  Process program = Process::Run(Process::kOwnGroup, command, input, SetUpPython);
  std::string unread;
  for (std::size_t searched = 0;
       cutoff.Reason().empty() && program.Read(unread, std::chrono::milliseconds(200));
       searched = unread.size()) {
    for (std::size_t end = 0; (end = unread.find('\n', searched)) != unread.npos; searched = 0) {
      on_line(std::string_view(unread).substr(0, end));
      unread.erase(0, end + 1);
    }
    if (on_wake) on_wake();
  }
  // An ssh may stay behind to share its connection.
  const std::optional<int> status = cutoff.Reason().empty() ? program.Reap() : program.Kill();
  if (program.not_installed()) {
    throw InputError("pool needs ClusterShell's " + command[0] + ": install clustershell");
  }
  return status == 0;
}

std::string Gzip(std::string_view bytes) {
  // With GZIP set, it would write a warning into its output.
  Process gzip = Process::Run(Process::kOwnGroup, {"gzip"}, bytes, [] { unsetenv("GZIP"); });
  std::string packed;
  while (gzip.Read(packed)) {
  }
  if (gzip.Reap() == 0) return packed;
  throw InputError(gzip.not_installed() ? "pool needs gzip on this machine"
                                        : "gzip failed on this machine");
}

}  // namespace pmuvet
