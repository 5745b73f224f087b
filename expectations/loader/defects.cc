#include "expectations/loader/defects.h"

#include <algorithm>

#include "expectations/loader/embedded.h"

namespace pmuvet {
namespace {

Defect ReadDefect(YamlFile& file, const YamlNode& node) {
  const auto needed = [&](const char* key) { return file.Text(file.Require(node, key)); };
  Defect defect{
      .id = needed("id").value_or(""),
      .title = needed("title").value_or(""),
      .layer = file.Choice(file.Require(node, "layer"),
                           {"silicon", "firmware", "hypervisor", "kernel", "tool", "environment"})
                   .value_or(""),
      .cause = file.Text(node.Find("cause")).value_or(""),
      .fixed_by = file.Text(node.Find("fixed_by")).value_or(""),
      .link = file.Text(node.Find("link")).value_or("")};
  const YamlNode* matches = file.Require(node, "matches");
  if (file.IsMap(matches, {"check", "code", "fields", "scope"})) {
    defect.checks = ReadPatterns(file, file.Require(*matches, "check"));
    defect.finding = ReadFindingPattern(file, *matches);
    defect.scope = ReadSelector(file, matches->Find("scope"), ScopeKeys());
  }
  return defect;
}

std::vector<Defect> LoadDefects() {
  Problems problems;
  std::vector<Defect> defects;
  for (const EmbeddedFile& embedded : BuiltinDefectFiles()) {
    YamlFile file(std::string(embedded.path), embedded.contents, problems);
    const YamlNode* root = file.Root(1);
    if (!file.IsMap(root, {"format", "defects"})) continue;
    for (const YamlNode& node : file.Items(file.Require(*root, "defects"))) {
      if (!file.IsMap(&node, {"id", "title", "layer", "cause", "fixed_by", "link", "matches"})) {
        continue;
      }
      Defect defect = ReadDefect(file, node);
      if (std::ranges::count(defects, defect.id, &Defect::id) != 0) {
        file.Error(node, "a second defect is called '" + defect.id + "'");
      }
      defects.push_back(std::move(defect));
    }
  }
  problems.ThrowIfAny();
  return defects;
}

}  // namespace

const std::vector<Defect>& KnownDefects() {
  static const std::vector<Defect> defects = LoadDefects();
  return defects;
}

}  // namespace pmuvet
