#include "runners/cli/show_command.h"

#include <fmt/core.h>

#include <algorithm>

#include "expectations/loader/example.h"
#include "expectations/loader/matching.h"
#include "fixtures/machine/identity.h"
#include "fixtures/machine/probe.h"
#include "fixtures/machine/read.h"
#include "fixtures/support/text.h"
#include "reports/json.h"
#include "runners/cli/listing.h"
#include "runners/engine/pmu_table.h"
#include "runners/engine/run_config.h"
#include "suites/common/invariants.h"

namespace pmuvet {
namespace {

struct Sheet {
  std::vector<std::pair<std::string, std::string>> facts;
  std::vector<std::string> cores;
  std::vector<PmuColumn> columns;  // one for each core type
  std::vector<Row> exceptions;     // of a model: when, key, value and source
};

Sheet MachineSheet(const Library& library, const Snapshot& machine) {
  const Cpu& first = machine.cpus.front();
  const Identity part = Identify(first);
  const Match match = library.MatchMachine(machine);
  std::string model = match.model.empty() ? "unknown" : match.model;
  if (!match.nearest.empty()) model += "; the nearest is " + match.nearest;
  for (const std::string& file : UnreviewedFiles(library.definitions(), machine)) {
    model += "; " + file + " is an unreviewed draft";
  }
  Sheet sheet{{{"host", machine.host + (machine.emulated ? " (emulated)" : "")},
               {"cpu", Describe(part) + (part.hypervisor ? ", in a guest" : "")},
               {"model", model}}};
  if (first.microcode.known()) sheet.facts.emplace_back("microcode", Hex(*first.microcode));
  if (machine.system.known()) sheet.facts.emplace_back("kernel", machine.system->kernel);
  if (!machine.cut_off.empty()) sheet.facts.emplace_back("cut_off", machine.cut_off);
  for (const CoreType& core : match.cores) {
    if (core.cpus.empty()) continue;
    std::vector<int> numbers;
    numbers.reserve(core.cpus.size());
    for (const Cpu* cpu : core.cpus) numbers.push_back(cpu->number);
    sheet.facts.emplace_back(core.name, NameCpus(numbers));
    sheet.cores.push_back(core.name);
    sheet.columns.push_back(DecodePmu(machine, core.cpus));
  }
  return sheet;
}

void AddExceptions(const std::string& when, const Section& section,
                   const std::vector<Statement>& statements, Sheet& sheet) {
  for (const auto& [key, expected, line] : statements) {
    const bool all = section.name.empty() || section.name == "all_cores";
    sheet.exceptions.push_back({when, (all ? "" : section.name + " ") + key->name,
                                expected ? Format(*key, *expected) : "unknown",
                                fmt::format("{}:{}", section.file, line)});
  }
}

// The cases of the model's own file, or what an override says of the model.
void AddExceptions(const Model& model, const Model& author, Sheet& sheet) {
  for (const Section* section : author.Sections()) {
    if (&author != &model)
      AddExceptions(Describe(author.condition), *section, section->statements, sheet);
    for (const SpecialCase& each : section->cases) {
      if (!each.when.Overlaps(model.condition)) continue;
      AddExceptions(Describe(each.when), *section, each.statements, sheet);
    }
  }
}

Sheet ModelSheet(const Library& library, const Model& model) {
  Sheet sheet{{{"model", model.name},
               {"match", Describe(model.condition)},
               {"file", model.file + (model.reviewed ? "" : " (an unreviewed draft)")}}};
  for (const Section& core : model.cores) {
    if (!core.extends.empty()) sheet.facts.emplace_back(core.name, core.extends);
    sheet.cores.push_back(core.name);
    sheet.columns.push_back(ExpectedPmu(library.definitions(), model, core));
  }
  AddExceptions(model, model, sheet);
  for (const Model& change : library.definitions().overrides) {
    if (change.condition.Overlaps(model.condition)) AddExceptions(model, change, sheet);
  }
  return sheet;
}

std::string AsText(const Sheet& sheet) {
  std::vector<Row> facts;
  facts.reserve(sheet.facts.size());
  for (const auto& [name, value] : sheet.facts) facts.push_back({name, value});
  std::vector<Row> rows = {sheet.cores};
  rows[0].insert(rows[0].begin(), "");
  for (const std::string& name : KeysOf(sheet.columns)) {
    Row& row = rows.emplace_back(Row{name});
    for (const PmuColumn& column : sheet.columns) {
      row.push_back(column.contains(name) ? column.at(name) : "-");
    }
    if (const Key* key = FindKey(name)) row.push_back(key->about);
  }
  std::string text = InColumns(facts) + "\n" + InColumns(rows);
  if (!sheet.exceptions.empty()) text += "\nCases and overrides:\n" + InColumns(sheet.exceptions);
  return text;
}

template <typename Pairs>
std::string Members(const Pairs& pairs, const std::string& indent) {
  std::vector<std::string> members;
  members.reserve(pairs.size());
  for (const auto& [name, value] : pairs) {
    members.push_back(fmt::format("\n{}{}: {}", indent, JsonString(name), JsonString(value)));
  }
  return Join(members, ",");
}

std::string AsJson(const Sheet& sheet) {
  std::vector<std::string> cores;
  cores.reserve(sheet.cores.size());
  for (std::size_t i = 0; i < sheet.cores.size(); ++i) {
    cores.push_back(fmt::format("\n  {}: {{{}}}", JsonString(sheet.cores[i]),
                                Members(sheet.columns[i], "   ")));
  }
  return fmt::format("{{\"format\": 1,\n \"facts\": {{{}}},\n \"pmu\": {{{}}}}}\n",
                     Members(sheet.facts, "  "), Join(cores, ","));
}

std::string ModelList(const Library& library) {
  std::vector<Row> rows;
  for (const Model& model : library.definitions().models) {
    rows.push_back({model.name, model.file, Describe(model.condition)});
  }
  return InColumns(rows);
}

}  // namespace

int ShowCommand(const ShowOptions& show, const LibraryOptions& options) {
  const Library library = LoadLibrary(options);
  if (show.list_models) {
    Print(ModelList(library));
    return kExitConforms;
  }
  const Sheet sheet =
      !show.model.empty()
          ? ModelSheet(library, ModelNamed(library, show.model))
          : MachineSheet(library, show.file.empty() ? ProbeMachine() : ReadMachineFile(show.file));
  Print(show.json ? AsJson(sheet) : AsText(sheet));
  return kExitConforms;
}

}  // namespace pmuvet
