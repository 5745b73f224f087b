#include "runners/cli/catalog_command.h"

#include <fmt/core.h>

#include <algorithm>

#include "expectations/loader/defects.h"
#include "fixtures/support/files.h"
#include "fixtures/support/text.h"
#include "reports/json.h"

namespace pmuvet {
namespace {

const char* KindName(const Check& check) { return check.kind == Kind::kLive ? "live" : "static"; }

std::vector<std::string> NeedsOf(const Check& check) {
  std::vector<std::string> needs;
  needs.reserve(check.needs.size());
  for (const Need& need : check.needs) needs.push_back(need.description);
  if (check.risky) needs.emplace_back("--risky");
  return needs;
}

std::string JsonArray(std::vector<std::string> items) {
  for (std::string& item : items) item = JsonString(item);
  return "[" + Join(items, ", ") + "]";
}

std::string JsonProofs(const Check& check) {
  std::vector<std::string> proofs;
  proofs.reserve(check.caught.size());
  for (const Proof& proof : check.caught) {
    proofs.push_back(fmt::format(R"({{"kind": "{}", "name": {}, "rig": "{}", "kernel": "{}"}})",
                                 proof.kind, JsonString(proof.name), proof.rig, proof.kernel));
  }
  return "[" + Join(proofs, ", ") + "]";
}

std::string JsonObject(const Check& check) {
  return fmt::format(
      R"(  {{"id": "{}", "kind": "{}", "scope": "{}", "risky": {}, "rule": {}, "source": {}, )"
      R"("remedy": {}, "needs": {}, "after": {}, "caught": {}}})",
      check.id, KindName(check), check.scope == Scope::kMachine ? "machine" : "core_type",
      check.risky, JsonString(check.rule), JsonString(check.source), JsonString(check.remedy),
      JsonArray(NeedsOf(check)), JsonArray(check.after), JsonProofs(check));
}

void PrintRow(const char* label, const std::string& text) {
  if (!text.empty()) fmt::print("  {:<9}{}\n", label, text);
}

void Explain(const Check& check) {
  fmt::print("{}\n", check.id);
  PrintRow("rule", check.rule);
  PrintRow("source", check.source);
  PrintRow("runs", fmt::format("{}, {}", KindName(check),
                               check.scope == Scope::kMachine ? "once for the machine"
                                                              : "once for each core type"));
  PrintRow("needs", check.needs.empty() ? "nothing" : Join(NeedsOf(check), "; "));
  PrintRow("after", Join(check.after, ", "));
  PrintRow("remedy", check.remedy);
  for (const Proof& proof : check.caught) PrintRow("caught", proof.kind + " " + proof.name);
  for (const Defect& defect : KnownDefects()) {
    if (Matches(defect.checks, check.id)) PrintRow("defect", defect.id + ": " + defect.title);
  }
}

void Explain(const Defect& defect) {
  fmt::print("{}\n", defect.id);
  PrintRow("defect", defect.title);
  PrintRow("layer", defect.layer);
  PrintRow("cause", defect.cause);
  PrintRow("fix", defect.fixed_by.empty() ? "none is known" : defect.fixed_by);
  PrintRow("link", defect.link);
  PrintRow("found by", Join(defect.checks, ", "));
}

}  // namespace

int ListCommand(const Selection& selection, bool json) {
  selection.Validate(AllChecks(), true);
  std::vector<std::string> lines;
  std::size_t width = 0;
  for (const Check& check : AllChecks()) width = std::max(width, check.id.size());
  for (const Check& check : AllChecks()) {
    if (!selection.Selects(check.id)) continue;
    lines.push_back(
        json ? JsonObject(check)
             : fmt::format("{:<{}}  {:<6}  {}\n", check.id, width, KindName(check), check.rule));
  }
  std::ranges::sort(lines);
  fmt::print("{}", json ? "[\n" + Join(lines, ",\n") + "\n]\n" : Join(lines, ""));
  return kExitConforms;
}

int ExplainCommand(const std::string& id) {
  std::vector<std::string> ids;
  const auto explain_one_of = [&](const auto& all) {
    for (const auto& one : all) {
      if (one.id == id) Explain(one);
      ids.push_back(one.id);
    }
  };
  explain_one_of(AllChecks());
  explain_one_of(KnownDefects());
  if (std::ranges::count(ids, id) != 0) return kExitConforms;
  throw InputError(
      fmt::format("no check or known defect is called '{}'{}", id, Suggestion(id, ids)));
}

}  // namespace pmuvet
