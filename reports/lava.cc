#include <fmt/core.h>

#include "reports/cases.h"

namespace pmuvet {

std::string LavaComment(const std::string& printable) {
  // LAVA acts on "<LAVA_" anywhere in a line.
  std::string text = "# ";
  for (const char c : printable) text += c == '<' ? "\\x3c" : std::string(1, c);
  return text + "\n";
}

std::string LavaCase(const NamedCase& named) {
  std::string text;
  if (named.outcome != Outcome::kPass) text += LavaComment("reason    " + named.reason);
  for (const auto& [label, value] : named.details) {
    text += LavaComment(fmt::format("{:<9} {}", label, value));
  }
  const char* result = named.outcome == Outcome::kPass ? "pass" : "skip";
  if (IsFailureOrError(named.outcome)) result = "fail";
  return text +
         fmt::format("<LAVA_SIGNAL_TESTCASE TEST_CASE_ID={} RESULT={}>\n", named.name, result);
}

}  // namespace pmuvet
