#include "expectations/loader/keys.h"

#include <algorithm>
#include <map>
#include <span>

#include "expectations/loader/embedded.h"
#include "expectations/loader/values.h"

namespace pmuvet {

std::span<const EmbeddedFile> BuiltinKeyFiles();

namespace {

// In the order of Key::Type.
const std::vector<std::string> kTypeNames = {"flag",    "number", "hex",      "text",
                                             "numbers", "words",  "tolerance"};

struct Schema {
  std::vector<Key> keys;
  std::map<std::string, std::size_t, std::less<>> index;
  std::map<std::string, std::vector<std::string>, std::less<>> names_under;

  // False if the name is taken.
  bool Add(Key key) {
    key.index = keys.size();
    if (!index.emplace(key.name, key.index).second) return false;
    for (std::size_t start = 0; start < key.name.size();) {
      const std::size_t end = std::min(key.name.find('.', start), key.name.size());
      std::vector<std::string>& names = names_under[key.name.substr(0, start)];
      const std::string part = key.name.substr(start, end - start);
      if (std::find(names.begin(), names.end(), part) == names.end()) names.push_back(part);
      start = end + 1;
    }
    keys.push_back(std::move(key));
    return true;
  }
};

Key KeyOf(const Field& field) {
  Key key{.name = std::string(field.name), .about = std::string(field.meaning), .field = &field};
  if (field.style == Field::kFlag) key.type = Key::kFlag;
  if (field.style == Field::kBitmap) key.type = Key::kHex;
  return key;
}

Schema BuildSchema() {
  Schema schema;
  for (const Field& field : kFields) schema.Add(KeyOf(field));
  Problems problems;
  for (const EmbeddedFile& embedded : BuiltinKeyFiles()) {
    YamlFile file(std::string(embedded.path), embedded.contents, problems);
    const YamlNode* root = file.Root(1);
    if (root == nullptr) continue;
    for (const Key& key : ReadKeyFile(file, *root)) {
      if (!schema.Add(key)) problems.Add(file.name(), 0, key.name + " is already declared");
    }
  }
  problems.ThrowIfAny();
  return schema;
}

const Schema& TheSchema() {
  static const Schema kSchema = BuildSchema();
  return kSchema;
}

}  // namespace

const std::vector<Key>& AllKeys() { return TheSchema().keys; }

const Key* FindKey(std::string_view name) {
  const auto found = TheSchema().index.find(name);
  return found == TheSchema().index.end() ? nullptr : &AllKeys()[found->second];
}

const std::vector<std::string>& NamesUnder(std::string_view prefix) {
  static const std::vector<std::string> kNone;
  const auto found = TheSchema().names_under.find(prefix);
  return found == TheSchema().names_under.end() ? kNone : found->second;
}

std::vector<Key> ReadKeyFile(YamlFile& file, const YamlNode& root) {
  std::vector<Key> keys;
  file.IsMap(&root, {"format", "evidence", "keys"});
  const EvidenceRule evidence = ReadEvidenceRule(file, root, {});
  const YamlNode* entries = file.Require(root, "keys");
  if (!file.IsMap(entries)) return keys;
  for (const YamlNode& entry : entries->children) {
    if (!file.IsMap(&entry, {"type", "about", "values", "default"})) continue;
    const auto type = file.Choice(file.Require(entry, "type"), kTypeNames);
    if (!type) continue;
    Key key{.name = entry.key,
            .type = Key::Type(std::find(kTypeNames.begin(), kTypeNames.end(), *type) -
                              kTypeNames.begin()),
            .about = file.Text(file.Require(entry, "about")).value_or("")};
    for (const YamlNode& value : file.Items(entry.Find("values"))) {
      key.values.push_back(file.Text(&value).value_or(""));
    }
    if (const YamlNode* fallback = entry.Find("default")) {
      key.fallback = ReadExpected(file, *fallback, key, evidence);
    }
    keys.push_back(std::move(key));
  }
  return keys;
}

}  // namespace pmuvet
