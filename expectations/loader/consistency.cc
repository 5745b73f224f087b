#include <fmt/core.h>

#include <algorithm>

#include "expectations/loader/definitions.h"
#include "fixtures/support/text.h"
#include "fixtures/support/transformed.h"

namespace pmuvet {
namespace {

constexpr std::size_t kLongestLineage = 64;

void CheckExtends(Section& section, const Definitions& definitions, Problems& problems) {
  const auto& designs = definitions.microarchitectures;
  const auto cut = [&](const std::string& cause) {
    problems.Add(section.file, section.extends_line, cause);
    section.extends.clear();
  };
  if (!section.extends.empty() && !designs.contains(section.extends)) {
    const auto names = Transformed(designs, [](const auto& design) { return design.first; });
    cut("no microarchitecture is called '" + section.extends + "'" +
        Suggestion(section.extends, names));
  }
  std::vector<std::string> lineage = {section.name};
  for (auto up = designs.find(section.extends); up != designs.end();
       up = designs.find(up->second.extends)) {
    const bool repeats = std::find(lineage.begin() + 1, lineage.end(), up->first) != lineage.end();
    if (repeats) return;  // a cycle further up, which is reported there
    lineage.push_back(up->first);
    if (&up->second == &section) return cut("inheritance cycle: " + Join(lineage, " extends "));
    if (lineage.size() > kLongestLineage) {
      return cut(fmt::format("more than the limit of {} levels of 'extends'", kLongestLineage));
    }
  }
}

void CheckOverlap(const Model& first, const Model& second, Problems& problems) {
  problems.Add(second.file, second.line,
               fmt::format("this matches machines that {}:{} matches too; to change single values, "
                           "write an 'override'",
                           first.file, first.line));
}

void CheckAgreement(const Section& first, const Section& second, Problems& problems) {
  for (const Statement& later : second.statements) {
    for (const Statement& earlier : first.statements) {
      if (earlier.key != later.key || !earlier.expected || !later.expected) continue;
      const std::string was = Format(*earlier.key, *earlier.expected);
      if (was == Format(*later.key, *later.expected)) continue;
      problems.Add(second.file, later.line,
                   fmt::format("{} contradicts {}, which says {} for some of the same machines",
                               later.key->name, earlier.expected->source, was));
    }
  }
}

void CheckOverrides(const Model& first, const Model& second, Problems& problems) {
  for (const Section* later : second.Sections()) {
    for (const Section* earlier : first.Sections()) {
      const bool for_all = earlier == &first.all_cores || later == &second.all_cores;
      if (for_all || earlier->name == later->name) CheckAgreement(*earlier, *later, problems);
    }
  }
}

void CheckRivals(const std::vector<Model>& models, auto check, Problems& problems) {
  for (auto second = models.begin(); second != models.end(); ++second) {
    for (auto first = models.begin(); first != second; ++first) {
      if (first->layer == second->layer && first->condition.Overlaps(second->condition)) {
        check(*first, *second, problems);
      }
    }
  }
}

}  // namespace

void CheckConsistency(Definitions& definitions, Problems& problems) {
  for (auto& [name, section] : definitions.microarchitectures) {
    CheckExtends(section, definitions, problems);
  }
  for (Model& model : definitions.models) {
    for (Section& core : model.cores) CheckExtends(core, definitions, problems);
  }
  // One whose `match` names no model has its problem already, and would overlap all the others.
  std::erase_if(definitions.models,
                [](const Model& model) { return model.condition.models.empty(); });
  CheckRivals(definitions.models, CheckOverlap, problems);
  CheckRivals(definitions.overrides, CheckOverrides, problems);
}

}  // namespace pmuvet
