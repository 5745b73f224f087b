// `pmuvet show`, and `pmuvet diff` on captures.

#include <gmock/gmock.h>

#include "runners/tests/test_workbench.h"

namespace pmuvet {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Showing : public testing::Test, public Workbench {};

TEST_F(Showing, ACaptureHasAColumnForEachCoreType) {
  const Ran ran = Command({"show", Save(PartOfModel("lunar-lake"))});
  EXPECT_EQ(ran.status, 0);
  EXPECT_THAT(ran.out, AllOf(ContainsRegex("model +Lunar Lake"), ContainsRegex("p_core +e_core\n"),
                             ContainsRegex("perfmon.core_general +0x3ff +0xff "),
                             ContainsRegex("lbr.kind +architectural +architectural ")));
}

TEST_F(Showing, CpusThatDifferAndBitsWithNoNameAreShown) {
  Snapshot machine = NewPart();
  machine.cpus.push_back(With(machine, "pt.ptwrite"_field, 0).cpus.front());
  machine.cpus.back().number = 1;
  for (Cpu& cpu : machine.cpus) cpu.cpuid[{0x14, 0}][kEdx] = 0x80;
  EXPECT_THAT(Command({"show", Save(machine)}).out,
              AllOf(HasSubstr("0 (CPU 1), 1 (CPU 0)"),
                    ContainsRegex("unnamed bits of CPUID 0x14.0 EDX +0x80")));
}

TEST_F(Showing, AModelHasItsAlternativesAndOverrides) {
  Put("a.yaml",
      "format: 1\nname: Lab\noverride: {models: 0x97, steppings: 2}\nevidence: derived\n"
      "cores: {e_core: {pt: {ptwrite: false}}}\n");
  const Ran ran = Command({"show", "--model", "Alder Lake", "--expectations", lab()});
  EXPECT_THAT(ran.out, AllOf(ContainsRegex("perfmon.general_counters +6 or 8 +6 "),
                             ContainsRegex("stepping 0x2 +e_core pt.ptwrite +false .*a.yaml:5")));
  EXPECT_THAT(Command({"show", "--list-models"}).out,
              ContainsRegex("Alder Lake +intel/alder-lake"));
  const Ran typo = Command({"show", "--model", "alder-lkae"});
  EXPECT_EQ(typo.status, 2);
  EXPECT_THAT(typo.err, HasSubstr("did you mean"));
}

TEST_F(Showing, ReportsHoldTheSameValues) {
  const std::string capture = Save(NewPart());
  const std::string json = Command({"show", "--json", capture}).out;
  Judge(capture);
  const auto pmu = Host().pmu.at("p_core");
  EXPECT_EQ(pmu.at("pt.num_address_ranges"), "4");
  EXPECT_EQ(pmu.at("lbr.depth"), "32");
  for (const auto& [key, value] : pmu) {
    EXPECT_THAT(json, HasSubstr(JsonString(key) + ": " + JsonString(value)));
  }
}

TEST_F(Showing, ThisMachineIsTheDefault) {
  const Ran ran = Command({"show"});
  EXPECT_EQ(ran.status, 0);
  EXPECT_THAT(ran.out, HasSubstr("\nkernel "));
}

Snapshot Booted(const std::string& kernel, std::uint64_t microcode, const Files& pmu) {
  Snapshot machine = NewPart();
  machine.cpus.front().microcode = microcode;
  machine.system = System{.kernel = kernel, .pmus = {{"cpu", pmu}}};
  return machine;
}

// The lines of `pmuvet diff` that give one.
std::vector<std::string> Differences(const Snapshot& before, const Snapshot& after) {
  Workbench bench;
  const std::string out = bench.Command({"diff", bench.Save(before), bench.Save(after)}).out;
  std::vector<std::string> lines;
  for (const std::string_view line : Split(out, '\n')) {
    if (line.find(" -> ") != std::string_view::npos) lines.emplace_back(line);
  }
  return lines;
}

TEST(CaptureDiff, NamesWhatAnUpdateChanged) {
  const auto text = [](const char* value) { return Probed<std::string>(std::string(value)); };
  const Snapshot before = Booted("6.1.0", 0x10, {{{"type", text("4")}}});
  const Snapshot after =
      With(Booted("6.12.0", 0x11, {{{"type", text("8")}, {"caps/branches", text("32")}}}),
           "pt.cycle_thresholds"_field, 0x1fff);
  EXPECT_THAT(Differences(before, after),
              ElementsAre(ContainsRegex("^p_core +pt.cycle_thresholds +0x3f -> 0x1fff"),
                          ContainsRegex("^p_core +microcode +0x10 -> 0x11$"),
                          ContainsRegex("^system +cpu/caps/branches +absent -> 32$"),
                          ContainsRegex("^system +kernel +6.1.0 -> 6.12.0$")));
  EXPECT_THAT(Differences(before, NewPart()), IsEmpty()) << "a dump shows no kernel";
}

TEST(CaptureDiff, ACoreTypeThatWentAwayIsOneDifference) {
  const Snapshot before = PartOfModel("lunar-lake");
  Snapshot after = before;
  after.cpus.pop_back();
  EXPECT_THAT(Differences(before, after),
              ElementsAre(ContainsRegex("^e_core +cpus +1 -> absent$")));
}

TEST_F(Showing, DiffGivesOneForAnyDifferenceAndTwoForAMixOfKinds) {
  const std::string capture = Save(NewPart());
  EXPECT_EQ(Command({"diff", capture, "docs/examples/b0.txt"}).status, 0);
  const Ran ran = Command({"diff", capture, Save(With(NewPart(), "pt.ptwrite"_field, 0))});
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.out, ContainsRegex("p_core +pt.ptwrite +1 -> 0"));
  Judge(capture);
  EXPECT_EQ(Command({"diff", capture, Put("results.json", Report("results.json"))}).status, 2);
}

}  // namespace
}  // namespace pmuvet
