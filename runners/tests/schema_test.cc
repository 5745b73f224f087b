// Compares `pmuvet schema` with the loader: an independent validator and the loader must give the
// same verdict on thousands of files, most of them wrong in one place.

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "expectations/loader/definitions.h"
#include "expectations/loader/library.h"
#include "expectations/loader/waivers.h"
#include "fixtures/support/text.h"
#include "reports/json.h"
#include "runners/tests/test_program.h"

namespace pmuvet {
namespace {

// Problems that depend on two values, which a schema does not see.
const std::vector<std::string> kBeyondASchema = {"is above",      "must not be below",
                                                 "bits outside",  "only a guest",
                                                 "no 'not_with'", "have no evidence"};

YamlNode Parse(const std::string& yaml) {
  Problems problems;
  YamlFile file("sample", yaml, problems);
  const YamlNode* root = file.Root(1);
  problems.ThrowIfAny();
  return *root;
}

std::vector<YamlNode> Values(const std::string& list) {
  return Parse("format: 1\nvalues: " + list).Find("values")->children;
}

std::string ScalarAsJson(const YamlNode& node) {
  if (const auto number = ParseNumber(node.text); number && !node.quoted) {
    return std::to_string(*number);
  }
  const bool number =
      node.text.find_first_not_of("0123456789.", node.text[0] == '-' ? 1 : 0) == std::string::npos;
  const bool literal = number || node.text == "true" || node.text == "false";
  return literal && !node.quoted ? node.text : JsonString(node.text);
}

// JSON is YAML, except that the word unknown loses its meaning in quotes.
std::string Serialize(const YamlNode& node, bool as_yaml) {
  if (node.kind == YamlNode::kEmpty) return "null";
  if (node.kind == YamlNode::kScalar) {
    return as_yaml && node.text == "unknown" ? node.text : ScalarAsJson(node);
  }
  const bool map = node.kind == YamlNode::kMap;
  std::vector<std::string> items;
  items.reserve(node.children.size());
  for (const YamlNode& child : node.children) {
    items.push_back((map ? JsonString(child.key) + ": " : "") + Serialize(child, as_yaml));
  }
  return (map ? "{" : "[") + Join(items, ", ") + (map ? "}" : "]");
}

class Trial {
 public:
  void Add(const YamlNode& root) {
    Problems problems;
    YamlFile file("f", Serialize(root, true), problems);
    if (root.Find("waivers") != nullptr) {
      ReadWaivers(file);
    } else if (const YamlNode* top = file.Root(1)) {
      ReadDefinitions(file, *top);
    }
    std::vector<std::string> lines = problems.Lines();
    std::erase_if(lines, [](const std::string& line) {
      return std::ranges::any_of(kBeyondASchema, [&](const std::string& words) {
        return line.find(words) != std::string::npos;
      });
    });
    documents_.push_back(Serialize(root, false));
    refusals_.push_back(Join(lines, "\n"));
  }

  // Drops, replaces and extends each part of `node`, which is a part of `root`.
  void AddMutants(const YamlNode& root, YamlNode& node) {
    static const auto kWrong = Values("[word, unknown, 1, 0x100000000, -1, 1.5, [], {}, ~, [1]]");
    const std::vector<YamlNode> children = node.children;
    for (std::size_t i = 0; i < children.size(); ++i) {
      AddMutants(root, node.children[i]);
      for (const YamlNode& wrong : kWrong) {
        node.children[i] = wrong;
        node.children[i].key = children[i].key;
        Add(root);
      }
      node.children.erase(node.children.begin() + static_cast<std::ptrdiff_t>(i));
      Add(root);
      node.children = children;
    }
    if (node.kind != YamlNode::kMap) return;
    node.children.push_back({.kind = YamlNode::kScalar, .key = "stray", .text = "1"});
    Add(root);
    node.children.pop_back();
  }

  // Returns how many documents both refuse.
  std::size_t ExpectSameVerdicts() const {
    const TempFolder folder;
    const std::string schema = folder.Write("schema.json", Pmuvet({"schema"}).out);
    const Ran ran = RunProgram(
        {"/usr/bin/jsonschema", "--error-format", "{error.path[0]}\n", "--instance",
         folder.Write("all.json", "[" + Join(documents_, ",\n") + "]"),
         folder.Write("list.json", R"({"$schema": "http://json-schema.org/draft-07/schema#",)"
                                   R"( "items": {"$ref": "file://)" +
                                       schema + R"("}})")});
    std::set<std::uint64_t> refused;
    for (const std::string_view line : Split(Trim(ran.err), '\n')) {
      const auto index = ParseNumber(line);
      EXPECT_TRUE(index || line.empty()) << line;
      if (index) refused.insert(*index);
    }
    for (std::size_t i = 0; i < documents_.size(); ++i) {
      EXPECT_EQ(refused.contains(i), !refusals_[i].empty()) << documents_[i] << "\n"
                                                            << refusals_[i];
    }
    return refused.size();
  }

 private:
  std::vector<std::string> documents_;
  std::vector<std::string> refusals_;
};

TEST(Schema, AcceptsEveryBuiltInFile) {
  Trial trial;
  for (const char* folder : {"expectations/intel", "expectations/power"}) {
    for (const std::string& path : FindYamlFiles(folder)) {
      trial.Add(Parse(ReadFile(path, kMaxYamlBytes)));
    }
  }
  EXPECT_EQ(trial.ExpectSameVerdicts(), 0);
}

TEST(Schema, AgreesWithTheLoaderOnEachMistakeInTheSamples) {
  Trial trial;
  for (const std::string& path : FindYamlFiles("expectations/testdata")) {
    YamlNode root = Parse(ReadFile(path, kMaxYamlBytes));
    if (root.Find("defects") != nullptr) continue;
    trial.Add(root);
    trial.AddMutants(root, root);
  }
  EXPECT_GT(trial.ExpectSameVerdicts(), 800);
}

TEST(Schema, AgreesWithTheLoaderOnTheTypeOfEveryKey) {
  Trial trial;
  for (const Key& key : AllKeys()) {
    std::vector<std::string> values = {"true", "word", "[2]", "{bound: 1, because: x}"};
    if (key.field != nullptr) {
      values = {Hex(key.field->place.max()), Hex(key.field->place.max() + 1), "true"};
    }
    values.insert(values.end(), key.values.begin(), key.values.end());
    for (const std::string& value : values) {
      std::string yaml = "format: 1\nevidence: derived\nmicroarchitectures:\n  a:";
      std::string indent = "\n  ";
      for (const std::string_view part : Split(key.name, '.')) {
        yaml.append(indent += "  ").append(part).append(":");
      }
      const bool listed = std::ranges::count(key.values, value) != 0;
      trial.Add(Parse(yaml.append(" ").append(listed ? JsonString(value) : value)));
    }
  }
  EXPECT_GT(trial.ExpectSameVerdicts(), AllKeys().size());
}

}  // namespace
}  // namespace pmuvet
