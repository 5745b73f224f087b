#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "fixtures/support/text.h"
#include "reports/cases.h"
#include "reports/json.h"

namespace pmuvet {

std::string TmtCase(const NamedCase& named) {
  std::vector<std::string> notes;
  if (!named.reason.empty()) notes.push_back(JsonString(named.reason));
  for (const auto& [label, value] : named.details) {
    notes.push_back(JsonString(fmt::format("{}: {}", label, value)));
  }
  const long seconds = std::lround(std::min(named.seconds, 1e9));
  // tmt counts "warn" as a failure, and "info" as a pass.
  const std::string result = named.outcome == Outcome::kWaived ? "info" : Name(named.outcome);
  return fmt::format(
      R"({{"name": "/{}", "result": "{}", "duration": "{:02}:{:02}:{:02}", "note": [{}]}})",
      named.name, result, seconds / 3600, seconds / 60 % 60, seconds % 60, Join(notes, ", "));
}

std::string TmtList(const std::vector<std::string>& cases) {
  return "[\n" + Join(cases, ",\n") + "\n]\n";
}

}  // namespace pmuvet
