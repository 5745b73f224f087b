#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace pmuvet::power {

// What `perf record -I?` prints, up to 64 KiB; nothing if no perf is on the PATH.
std::optional<std::string> AskPerfForRegisters();

// The mask of the registers that it lists; nothing if the output has no such list.
std::optional<std::uint64_t> ParseOfferedRegisters(std::string_view output);

}  // namespace pmuvet::power
