#include <fmt/core.h>

#include "reports/cases.h"

namespace pmuvet {

std::string KtapComment(const std::string& printable) { return "# " + printable + "\n"; }

std::string KtapCase(const NamedCase& named) {
  // No text from a machine opens a comment or ends a "not ok" line: parsers look for "Subtest:"
  // in the one and "# SKIP" in the other.
  std::string text;
  const bool ok = !IsFailureOrError(named.outcome);
  if (!ok) text += KtapComment("reason    " + named.reason);
  for (const auto& [label, value] : named.details) {
    text += KtapComment(fmt::format("{:<9} {}", label, value));
  }
  text += fmt::format("{} {} {}", ok ? "ok" : "not ok", named.number, named.name);
  if (named.outcome == Outcome::kError) text += " # ERROR";
  if (ok && named.outcome != Outcome::kPass) text += " # SKIP " + named.reason;
  return text + "\n";
}

}  // namespace pmuvet
