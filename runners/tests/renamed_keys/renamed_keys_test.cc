// A lab's stored files that state a tolerance under its former name, and in its former unit.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "expectations/loader/example.h"
#include "fixtures/support/files.h"
#include "fixtures/support/test_files.h"
#include "runners/authoring/json_schema.h"
#include "runners/cli/commands.h"

namespace pmuvet {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

const std::string kTolerance = "{bound: 2, gross: 25, evidence: provisional, because: seen}";
const std::string kOld = "sample: {old: {leak_percent: " + kTolerance + "}}";
// What follows each starts on line 5.
const std::string kModel =
    "format: 1\nname: New\nevidence: derived\n"
    "match: {vendor: GenuineIntel, family: 6, models: [0x8f]}\n";
const std::string kOverride = "format: 1\nname: Lab\nevidence: derived\noverride: {models: 0x8f}\n";

Expectations Loaded(const std::string& yaml) {
  static const Snapshot kMachine = ExampleMachine(Library::Load(true, {}), "sapphire-rapids");
  const TempFolder folder;
  const Library library = Library::Load(true, {folder.Write("a.yaml", yaml)});
  return library.MatchMachine(kMachine).cores.at(0).expected;
}

TEST(RenamedKey, IsConvertedWhereverAToleranceMayStand) {
  const std::vector<std::string> files = {
      kModel + "cores: {p_core: {" + kOld + "}}",
      kModel + "cores: {p_core: {}}\nall_cores: {" + kOld + "}",
      kModel + "cores: {p_core: {extends: a}}\nmicroarchitectures: {a: {" + kOld + "}}",
      kModel + "cores: {p_core: {cases: [{when: {guest: false}, " + kOld + "}]}}",
      kModel + "cores: {p_core: {one_of: [{because: x, " + kOld + "}]}}",
      kOverride + "all_cores: {" + kOld + "}",
      "format: 1\nkeys: {sample.old.leak_percent: {type: tolerance, about: x, default: " +
          kTolerance + "}}"};
  for (const std::string& yaml : files) {
    SCOPED_TRACE(yaml);
    const Expectations expected = Loaded(yaml);
    EXPECT_FALSE(expected.contains("sample.old.leak_percent"));
    EXPECT_EQ(expected.at("sample.leak").bound, 0.02);
    EXPECT_EQ(expected.at("sample.leak").gross, 0.25);
    EXPECT_EQ(expected.at("sample.leak").evidence, Evidence::kProvisional);
  }
}

TEST(RenamedKey, IsNotConvertedUnderItsNewName) {
  EXPECT_EQ(
      Loaded(kOverride + "all_cores: {sample: {leak: " + kTolerance + "}}").at("sample.leak").bound,
      2);
}

TEST(RenamedKey, IsDroppedByUnknownUnderItsFormerNameOrGroup) {
  EXPECT_TRUE(Loaded(kOverride + "all_cores: {}").contains("sample.leak"));
  EXPECT_FALSE(Loaded(kOverride + "all_cores: {sample: {old: unknown}}").contains("sample.leak"));
  EXPECT_FALSE(Loaded(kOverride + "all_cores: {sample: {old: {leak_percent: unknown}}}")
                   .contains("sample.leak"));
}

TEST(RenamedKey, KeepsItsDefaultUnderAnOldKeyFileThatHadNone) {
  const std::string keys =
      "format: 1\nkeys: {sample.old.leak_percent: {type: tolerance, about: x}}";
  EXPECT_EQ(Loaded(keys).at("sample.leak").bound, 0.5);
}

TEST(RenamedKey, MayNotBeStatedUnderBothNames) {
  const std::string both = kOverride + "all_cores:\n  sample:\n    leak: " + kTolerance +
                           "\n    old: {leak_percent: " + kTolerance + "}";
  EXPECT_THAT([&] { Loaded(both); },
              ThrowsMessage<InputError>(
                  HasSubstr("a.yaml:8: sample.leak is stated as sample.old.leak_percent too")));
}

TEST(RenamedKey, PassesLintWithANoteOfItsNewName) {
  const TempFolder folder;
  const std::string path = folder.Write("a.yaml", kOverride + "all_cores: {" + kOld + "}");
  testing::internal::CaptureStdout();
  const int status = LintCommand({path}, {});
  EXPECT_EQ(testing::internal::GetCapturedStdout(),
            path +
                ":5: note: sample.old.leak_percent is now sample.leak, with its numbers divided by "
                "100\nno problems in 1 file\n");
  EXPECT_EQ(status, 0);
}

TEST(RenamedKey, IsAToleranceToTheSchemaUnderItsFormerName) {
  const auto schema = nlohmann::json::parse(JsonSchema());
  const auto& old =
      schema.at("/definitions/area_sample.old/anyOf/1/properties/leak_percent"_json_pointer);
  EXPECT_EQ(old.at("description"), "Is now sample.leak");
  EXPECT_EQ(old.at("/allOf/0/$ref"_json_pointer), "#/definitions/tolerance");
}

}  // namespace
}  // namespace pmuvet
