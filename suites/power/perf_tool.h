#pragma once

#include "fixtures/support/process.h"
#include "fixtures/support/text.h"
#include "suites/power/registers.h"

namespace pmuvet::power {

// What `perf record -I?` prints, up to 64 KiB; nothing if no perf is on the PATH.
inline std::optional<std::string> AskPerfForRegisters() {
  constexpr std::size_t kMostBytes = std::size_t{64} << 10;
  Process perf = Process::Run(Process::kParentsGroup, {"perf", "record", "-I?"});
  std::string output;
  while (output.size() < kMostBytes && perf.Read(output)) {
  }
  perf.Kill();  // in case it has more to say
  if (perf.not_installed()) return std::nullopt;
  return output.substr(0, kMostBytes);
}

// The mask of the registers that it lists; nothing if the output has no such list.
inline std::optional<std::uint64_t> ParseOfferedRegisters(std::string_view output) {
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
