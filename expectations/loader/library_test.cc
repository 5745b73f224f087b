#include "expectations/loader/library.h"

#include <gmock/gmock.h>

#include "expectations/loader/example.h"
#include "expectations/loader/values.h"
#include "fixtures/machine/fields.h"
#include "fixtures/support/files.h"
#include "fixtures/support/test_files.h"

namespace pmuvet {
namespace {

using testing::AllOf;
using testing::HasSubstr;

const std::string kModelSample = "expectations/testdata/model-format-1.yaml";
const std::string kOverrideSample = "expectations/testdata/override-format-1.yaml";

// What follows starts on line 5.
const std::string kHead =
    "format: 1\nname: New\nmatch: {vendor: GenuineIntel, family: 21, models: [0x10]}\n"
    "evidence: derived\n";

std::string Refusal(const std::string& yaml, const std::string& second_file = "") {
  const TempFolder folder;
  folder.Write("a.yaml", yaml);
  if (!second_file.empty()) folder.Write("b.yaml", second_file);
  try {
    Library::Load(true, {folder.path()});
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

// Family 21, which only the samples describe.
Snapshot SamplePart(std::uint32_t model, std::uint32_t stepping, std::uint64_t microcode) {
  static const Snapshot kPart = ExampleMachine(Library::Load(true, {kModelSample}), "Sample Lake");
  Snapshot machine = kPart;
  for (Cpu& cpu : machine.cpus) {
    cpu.cpuid[{1, 0}][kEax] = 0x600f00 | (model & 0xf0) << 12 | (model & 0xf) << 4 | stepping;
    cpu.microcode = microcode;
  }
  return machine;
}

std::string Stated(const Library& library, const Snapshot& machine, const std::string& key,
                   std::size_t core = 0) {
  const Expectations expected = library.MatchMachine(machine).cores.at(core).expected;
  return expected.contains(key) ? Format(*FindKey(key), expected.at(key)) : "unknown";
}

TEST(Library, MistakesAreNamedWithFileLineAndAdvice) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"cores:\n  pcore: {}", "a.yaml:6: unknown key 'pcore'; did you mean 'p_core'?"},
      {"cores:\n  p_core:\n    pt: {ptwirte: true}",
       "a.yaml:7: unknown key 'ptwirte'; did you mean 'ptwrite'?"},
      {"cores:\n  p_core:\n    pt: {mtc: true}\n    pt: {}",
       "a.yaml:8: duplicate key 'pt'; it is already on line 7"},
      {"cores:\n  p_core:\n    pt: {mtc: [1]}",
       "a.yaml:7: 'mtc' needs true or false, but has a list"},
      {"cores:\n  p_core:\n    pt: {mtc_periods: 0x10000}", "a.yaml:7: 'mtc_periods' is at most"},
      {"cores:\n  p_core:\n    lbr: {depth: 010}", "a.yaml:7: '010' could be octal"},
      {"cores:\n  p_core:\n    lbr: {kind: legasy}", "did you mean 'legacy'?"},
      {"cores:\n  p_core:\n    lbr: {depth: {any_of: [8, 16]}}", "a.yaml:7: missing key 'because'"},
      {"cores:\n  p_core:\n    extends: golden-cave",
       "a.yaml:7: no microarchitecture is called 'golden-cave'; did you mean 'golden-cove'?"},
      {"cores: {p_core: {extends: a}}\nmicroarchitectures:\n  a: {extends: b}\n  b: {extends: a}",
       "a.yaml:7: inheritance cycle: a extends b extends a"},
      {"cores: {p_core: {extends: a}}\nmicroarchitectures:\n  a: {extends: a}",
       "a.yaml:7: inheritance cycle: a extends a"},
      {"cores: {p_core: {}}\noverride: {guest: true}",
       "a.yaml:6: a file has 'match' or 'override'"},
      {"cores: {p_core: {}}\n---\nformat: 1", "a.yaml:6: a second document"},
      {"a: &a [x, x]\nb: &b [*a, *a]\nc: [*b, *b]", "a.yaml:6: aliases are not allowed"},
      {"", "a.yaml:1: missing key 'cores'"},
  };
  for (const auto& [body, message] : cases) EXPECT_THAT(Refusal(kHead + body), HasSubstr(message));
  EXPECT_THAT(Refusal("format: 1\nmicroarchitectures: {a: {pt: {mtc: true}}}"),
              HasSubstr("a.yaml: values have no evidence"));
}

TEST(Library, AnOverrideTakesNoKeyOfAWaiversScope) {
  for (const std::string key : {"host", "model", "stepping", "kernel", "core"}) {
    EXPECT_THAT(Refusal("format: 1\nname: x\nall_cores: {}\noverride: {" + key + ": 1}"),
                HasSubstr("a.yaml:4: unknown key '" + key));
  }
}

TEST(Library, OnlyAToleranceHasAFormerNameAndItsUnitIsNotZero) {
  const std::string head = "format: 1\nkeys:\n  a.b: {about: x, ";
  EXPECT_THAT(Refusal(head + "type: flag, formerly: {key: a.c}}"), HasSubstr("only a tolerance"));
  EXPECT_THAT(Refusal(head + "type: tolerance, formerly: {key: a.c, per: 0}}"),
              HasSubstr("'per' must be above 0"));
}

TEST(Library, TwoFilesOfOneFolderMustNotCompete) {
  const std::string model = kHead + "cores: {p_core: {}}\nmicroarchitectures: {a: {}}";
  EXPECT_THAT(Refusal(model, model), AllOf(HasSubstr("b.yaml:3: this matches machines that"),
                                           HasSubstr("b.yaml:6: 'a' is already defined at")));
  const auto change = [](const std::string& steppings, const std::string& depth) {
    return "format: 1\nname: x\nevidence: derived\noverride: {steppings: " + steppings +
           "}\nall_cores: {lbr: {depth: " + depth + "}}";
  };
  EXPECT_THAT(Refusal(change("{to: 2}", "8"), change("2", "16")),
              HasSubstr("b.yaml:5: lbr.depth contradicts"));
  EXPECT_EQ(Refusal(change("{to: 2}", "8"), change("3", "16")), "accepted");
}

TEST(Library, FormatOneOfAModelOpensWhole) {
  const Library library = Library::Load(true, {kModelSample});
  const Snapshot part = SamplePart(0x11, 1, 0x20);
  EXPECT_EQ(library.MatchMachine(part).model, "Sample Lake");
  EXPECT_EQ(library.MatchMachine(SamplePart(0x11, 10, 0x20)).model, "");
  EXPECT_EQ(Stated(library, part, "pt.ptwrite"), "false");
  EXPECT_EQ(Stated(library, part, "pt.errata"), "[BDM70]");
  EXPECT_EQ(Stated(library, part, "pt.cycle_thresholds"), "0x3f or 0x1fff");
  EXPECT_EQ(Stated(library, part, "perfmon.pmu_name"), "unknown");
  EXPECT_EQ(Stated(library, part, "topdown.kind", 1), "unknown");
  EXPECT_EQ(Stated(library, part, "pt.present", 1), "unknown");
  EXPECT_EQ(Stated(library, part, "lbr.timed"), "false");
  EXPECT_EQ(Stated(library, SamplePart(0x11, 2, 0x20), "lbr.timed"), "true");
  EXPECT_EQ(Stated(library, SamplePart(0x11, 1, 0x21), "lbr.timed"), "true");

  const Expectations expected = library.MatchMachine(part).cores.at(0).expected;
  EXPECT_EQ(expected.at("pt.ptwrite").evidence, Evidence::kProvisional);
  EXPECT_EQ(expected.at("pt.cycle_thresholds").evidence, Evidence::kCaptured);
  EXPECT_EQ(expected.at("pt.psb_periods").because, "the manual says so");
  EXPECT_EQ(expected.at("pt.psb_periods").source, kModelSample + ":21");
}

TEST(Library, AnAlternativeIsChosenAsAWholeSet) {
  const Library library = Library::Load(true, {kModelSample});
  Snapshot part = SamplePart(0x10, 0, 1);
  Write(part.cpus[0], "pt.num_address_ranges"_field, 4);
  Write(part.cpus[0], "pt.mtc_periods"_field, 0x49);
  EXPECT_EQ(Stated(library, part, "pt.mtc_periods"), "0x49");
  part.cpus[0].siblings = std::vector<int>{0, 1};
  EXPECT_EQ(Stated(library, part, "pt.mtc_periods"), "0x249");
}

TEST(Library, FormatOneOfAnOverrideAppliesOnlyInItsGuests) {
  const Library library = Library::Load(true, {kModelSample, kOverrideSample});
  Snapshot part = SamplePart(0x10, 0, 1);
  EXPECT_FALSE(library.MatchMachine(part).cores.at(0).expected.at("pebs.ds").required);
  for (Cpu& cpu : part.cpus) {
    Write(cpu, "cpu.hypervisor"_field, 1);
    cpu.cpuid[{0x40000000, 0}] = {0x40000001, 0x4b4d564b, 0x564b4d56, 0x4d};
  }
  EXPECT_TRUE(library.MatchMachine(part).cores.at(0).expected.at("pebs.ds").required);
  EXPECT_EQ(Stated(library, part, "perfmon.general_counters"), "6");
}

TEST(Library, FormatOneOfAPowerModelOpensWhole) {
  const Library library = Library::Load(true, {"expectations/testdata/power-format-1.yaml"});
  Snapshot part{.arch = Arch::kPower, .cpus = {{.pvr = 0x7fff0100U}}};
  EXPECT_EQ(Stated(library, part, "power.encoding.broken_events"), "[0x1e, 0x2]");
  EXPECT_EQ(Stated(library, part, "power.bhrb.gap_share"), "within 0.005");
  EXPECT_EQ(Stated(library, part, "power.cc56run"), "true");
  part.system = System{.auxv = {{"AT_PLATFORM", "power10"}}};
  EXPECT_EQ(Stated(library, part, "power.cc56run"), "false");
  part.cpus[0].pvr = 0x7fff2100U;
  EXPECT_EQ(library.MatchMachine(part).model, "");
}

TEST(Library, ALaterFolderOutranksAnEarlierOne) {
  const TempFolder folder;
  const std::string change = folder.Write("change.yaml",
                                          "format: 1\nname: x\nevidence: derived\noverride: "
                                          "{family: 21}\nall_cores: {lbr: {depth: 8}}");
  const std::string model =
      folder.Write("model.yaml", kHead + "cores: {p_core: {lbr: {depth: 16}}}");
  const Snapshot part = SamplePart(0x10, 0, 1);
  EXPECT_EQ(Stated(Library::Load(true, {kModelSample, change, model}), part, "lbr.depth"), "16");
  EXPECT_EQ(Stated(Library::Load(true, {model, change}), part, "lbr.depth"), "8");
  EXPECT_EQ(Stated(Library::Load(true, {folder.path()}), part, "lbr.depth"), "8");
}

TEST(Library, TheWayAFileIsSavedChangesNothing) {
  const auto digest = [](const std::string& bytes) {
    const TempFolder folder;
    return Library::Load(true, {folder.Write("a.yaml", bytes)}).digest();
  };
  const std::string clean = ReadFile(kModelSample, kMaxYamlBytes);
  std::string crlf;
  std::string utf16 = "\xff\xfe";
  for (const char c : clean) crlf += c == '\n' ? "\r\n" : std::string(1, c);
  for (const char c : crlf) utf16 += {c, '\0'};
  const auto with_threshold = [&](const char* number) {
    return std::string(clean).replace(clean.find("0x1fff"), 6, number);
  };
  for (const std::string& bytes : {crlf, utf16, "\xef\xbb\xbf" + clean, with_threshold("0X1FFF")}) {
    EXPECT_EQ(digest(bytes), digest(clean));
  }
  EXPECT_NE(digest(with_threshold("0x1ffe")), digest(clean));
}

}  // namespace
}  // namespace pmuvet
