#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "reports/results.h"

namespace pmuvet {

struct Json;

inline constexpr int kResultsFormat = 1;
inline constexpr std::size_t kMaxResultsBytes = std::size_t{1} << 30;
inline constexpr std::size_t kMaxResultsValues = 100'000'000;

// results.json, with a line for each result. Invalid UTF-8 becomes U+FFFD.
std::string ToJson(const Results& results);

// Ignores unknown keys. Throws InputError with the file, the line and the cause.
Results ReadResultsFile(const std::string& path);
Results ResultsFromJson(std::string_view text, const std::string& file);

// One line of ASCII without its line break, for pipes and journals. The readers throw InputError.
std::string ToJson(const Result& result);
std::string ToJson(const HostResults& host);
Result ResultFromJson(std::string_view text);
HostResults HostResultsFromJson(std::string_view text);
Result ResultFromJson(const Json& json);
HostResults HostResultsFromJson(const Json& json);

// `text` in quotes, as ASCII.
std::string JsonString(std::string_view text);

}  // namespace pmuvet
