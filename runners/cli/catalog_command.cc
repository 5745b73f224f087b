#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "expectations/loader/defects.h"
#include "expectations/loader/definitions.h"
#include "expectations/loader/library.h"
#include "fixtures/support/files.h"
#include "fixtures/support/text.h"
#include "fixtures/support/transformed.h"
#include "runners/cli/commands.h"
#include "runners/engine/output.h"

namespace pmuvet {
namespace {

using Json = nlohmann::ordered_json;

const char* KindName(const Check& check) { return check.kind == Kind::kLive ? "live" : "static"; }

std::vector<std::string> NeedsOf(const Check& check) {
  std::vector<std::string> needs = Transformed(check.needs, &Need::description);
  if (check.risky) needs.emplace_back("--risky");
  return needs;
}

Json AsJson(const Check& check) {
  const auto proof_as_json = [](const Proof& proof) -> Json {
    return {
        {"kind", proof.kind}, {"name", proof.name}, {"rig", proof.rig}, {"kernel", proof.kernel}};
  };
  return {{"id", check.id},
          {"kind", KindName(check)},
          {"scope", check.scope == Scope::kMachine ? "machine" : "core_type"},
          {"risky", check.risky},
          {"rule", check.rule},
          {"source", check.source},
          {"remedy", check.remedy},
          {"needs", NeedsOf(check)},
          {"after", check.after},
          {"caught", Transformed(check.caught, proof_as_json)}};
}

// Each line is a row of a table, or an object of an array.
int PrintSorted(std::vector<std::string> lines, bool json) {
  std::ranges::sort(lines);
  Print(json ? "[\n" + Join(lines, ",\n") + "\n]\n" : Join(lines, ""));
  return kExitConforms;
}

std::string ToleranceLine(const Key& key, const std::string& applies_to, const Expected& stated,
                          bool json) {
  if (!json) {
    return fmt::format("{} ({}): {}, gross {}, {}. {}\n", key.name, applies_to, stated.bound,
                       stated.gross, Name(stated.evidence), key.about);
  }
  return Json{{"key", key.name},          {"applies_to", applies_to},
              {"about", key.about},       {"bound", stated.bound},
              {"gross", stated.gross},    {"evidence", Name(stated.evidence)},
              {"because", stated.because}}
      .dump();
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
        json ? AsJson(check).dump()
             : fmt::format("{:<{}}  {:<6}  {}\n", check.id, width, KindName(check), check.rule));
  }
  return PrintSorted(std::move(lines), json);
}

int ListTolerancesCommand(bool json) {
  std::vector<std::string> lines;
  const auto add = [&](const std::string& applies_to, const std::vector<Statement>& statements) {
    for (const auto& [key, stated, file, line] : statements) {
      if (key->type == Key::kTolerance && stated)
        lines.push_back(ToleranceLine(*key, applies_to, *stated, json));
    }
  };
  const auto add_section = [&](const std::string& name, const Section& section) {
    add(name, section.statements);
    for (const SpecialCase& each : section.cases)
      add(name + " " + Describe(each.when), each.statements);
  };
  const Library library = Library::Load(true, {});
  const Definitions& definitions = library.definitions();
  add("default", definitions.defaults);
  for (const auto& [name, design] : definitions.microarchitectures) add_section(name, design);
  for (const Model& model : definitions.models) {
    for (const Section* section : model.Sections()) add_section(model.name, *section);
  }
  return PrintSorted(std::move(lines), json);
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
