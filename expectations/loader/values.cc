#include "expectations/loader/values.h"

#include <fmt/core.h>

#include <algorithm>

#include "fixtures/support/text.h"
#include "fixtures/support/transformed.h"

namespace pmuvet {
namespace {

std::optional<Evidence> ReadEvidence(YamlFile& file, const YamlNode* node,
                                     std::optional<Evidence> outer) {
  if (node == nullptr) return outer;
  const auto word = file.Choice(node, {"captured", "derived", "provisional"});
  if (word == "captured") return Evidence::kCaptured;
  return word == "provisional" ? Evidence::kProvisional : Evidence::kDerived;
}

std::optional<std::string> ReadWord(YamlFile& file, const YamlNode& node, const Key& key) {
  return key.values.empty() ? file.Text(&node) : file.Choice(&node, key.values);
}

// A wrong value has added a problem, so what stands in for it is never used.
Value ReadValue(YamlFile& file, const YamlNode& node, const Key& key) {
  switch (key.type) {
    case Key::kFlag:
      return std::uint64_t{file.Flag(&node).value_or(false)};
    case Key::kText:
      return ReadWord(file, node, key).value_or("");
    case Key::kNumbers:
      return Transformed(file.Items(&node),
                         [&](const YamlNode& item) { return file.Number(&item).value_or(0); });
    case Key::kWords:
      return Transformed(file.Items(&node), [&](const YamlNode& item) {
        return ReadWord(file, item, key).value_or("");
      });
    default:
      return file.Number(&node, key.field ? key.field->place.max() : UINT64_MAX).value_or(0);
  }
}

void ReadTolerance(YamlFile& file, const YamlNode& node, Expected& expected) {
  if (!file.IsMap(&node, {"bound", "gross", "because", "evidence"})) return;
  file.Require(node, "because");
  expected.bound = file.Real(file.Require(node, "bound")).value_or(0);
  const bool provisional = expected.evidence == Evidence::kProvisional;
  const YamlNode* gross = provisional ? file.Require(node, "gross") : node.Find("gross");
  expected.gross = file.Real(gross).value_or(expected.bound);
  if (expected.gross < expected.bound) file.Error(*gross, "'gross' must not be below 'bound'");
}

void ReadAllowedValues(YamlFile& file, const YamlNode& node, const Key& key, Expected& expected) {
  file.IsMap(&node, {"value", "any_of", "because", "evidence"});
  const YamlNode* value = node.Find("value");
  const YamlNode* any_of = node.Find("any_of");
  if ((value == nullptr) == (any_of == nullptr)) {
    file.Error(node, "'" + node.key + "' needs one of 'value' and 'any_of'");
  } else if (value != nullptr) {
    expected.any_of = {ReadValue(file, *value, key)};
  } else if (any_of->kind != YamlNode::kList || any_of->children.empty()) {
    file.Error(*any_of, "'any_of' needs a list of values");
  } else {
    file.Require(node, "because");
    for (const YamlNode& item : any_of->children) {
      expected.any_of.push_back(ReadValue(file, item, key));
    }
  }
}

}  // namespace

std::string Name(Evidence evidence) {
  if (evidence == Evidence::kCaptured) return "captured";
  return evidence == Evidence::kDerived ? "derived" : "provisional";
}

bool Expected::Allows(const Value& value) const { return std::ranges::count(any_of, value) != 0; }

EvidenceRule ReadEvidenceRule(YamlFile& file, const YamlNode& map, EvidenceRule outer) {
  const YamlNode* node = map.Find("evidence");
  if (node == nullptr) return outer;
  if (node->kind != YamlNode::kMap) {
    const std::optional<Evidence> all = ReadEvidence(file, node, {});
    return {all, all};
  }
  file.IsMap(node, {"cpuid", "other"});
  return {ReadEvidence(file, node->Find("cpuid"), outer.cpuid),
          ReadEvidence(file, node->Find("other"), outer.other)};
}

std::optional<Expected> ReadExpected(YamlFile& file, const YamlNode& node, const Key& key,
                                     EvidenceRule evidence) {
  const auto stated = ReadEvidence(file, node.Find("evidence"), evidence.For(key));
  if (!stated) {
    file.Error({.line = 0},
               "values have no evidence; add 'evidence: captured', 'derived' or 'provisional'");
  }
  Expected expected{.evidence = stated.value_or(Evidence::kDerived),
                    .because = file.Text(node.Find("because")).value_or(""),
                    .source = file.Source(node)};
  if (key.type == Key::kTolerance) {
    ReadTolerance(file, node, expected);
  } else if (node.kind == YamlNode::kMap) {
    ReadAllowedValues(file, node, key, expected);
    if (expected.any_of.empty()) return std::nullopt;
  } else {
    expected.any_of = {ReadValue(file, node, key)};
  }
  return expected;
}

std::string Format(const Key& key, const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* number = std::get_if<std::uint64_t>(&value)) {
    if (key.type == Key::kFlag) return *number != 0 ? "true" : "false";
    return key.type == Key::kHex ? Hex(*number) : std::to_string(*number);
  }
  if (const auto* numbers = std::get_if<std::vector<std::uint64_t>>(&value)) {
    return "[" + Join(Transformed(*numbers, Hex), ", ") + "]";
  }
  return "[" + Join(std::get<std::vector<std::string>>(value), ", ") + "]";
}

std::string Format(const Key& key, const Expected& expected) {
  if (key.type == Key::kTolerance) return fmt::format("within {}", expected.bound);
  const auto format = [&](const Value& value) { return Format(key, value); };
  return Join(Transformed(expected.any_of, format), " or ");
}

}  // namespace pmuvet
