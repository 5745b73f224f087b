#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "runners/engine/cutoff.h"

namespace pmuvet {

// Runs one of ClusterShell's programs with `input`, and hands over each line of its output and of
// its errors as it comes. At the cutoff, ends it with all that it started. True if it gave status
// 0. Calls `on_wake` a few times a second at least. Throws InputError if it is not installed.
bool RunClusterShell(const std::vector<std::string>& command, std::string_view input,
                     const Cutoff& cutoff,
                     const std::function<void(std::string_view line)>& on_line,
                     const std::function<void()>& on_wake = nullptr);

// Compresses with the gzip program. Throws InputError.
std::string Gzip(std::string_view bytes);

}  // namespace pmuvet
