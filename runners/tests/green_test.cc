// Inputs that a careless suite would call green, as users give them.
#include <gmock/gmock.h>

#include <filesystem>

#include "runners/tests/test_workbench.h"
#include "suites/common/test_snapshot.h"

namespace pmuvet {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kCpuFolder = "/sys/devices/system/cpu/";

class Green : public testing::Test {
 protected:
  Ran Judge(const Snapshot& machine, std::vector<std::string> words = {},
            const std::string& out = "out") {
    words.insert(words.begin(), {"judge", bench_.Save(machine), "--out", folder_ / out});
    return Pmuvet(words);
  }
  Result ResultOf(const std::string& id) const {
    const Results saved = ReadResultsFile(folder_ / "out/results.json");
    for (const Result& result : saved.hosts.at(0).results) {
      if (result.id == id) return result;
    }
    return {};
  }
  Ran Diff(const Snapshot& before, const Snapshot& after, const std::vector<std::string>& words) {
    EXPECT_EQ(Judge(before, words, "before").status, kExitConforms);
    EXPECT_EQ(Judge(after, words, "after").status, kExitConforms);
    return Pmuvet({"diff", folder_ / "before", folder_ / "after"});
  }

  Workbench bench_;
  const TempFolder folder_;
  const Snapshot metal_ = PartOfModel("kaby-lake");
  const Snapshot guest_ = With(metal_, "cpu.hypervisor"_field, 1);
};

// An Alder Lake of which only the P-cores, CPUs 0 and 1, were seen.
Snapshot WithoutECores(const std::map<std::string, std::string>& files) {
  Snapshot machine = TestSnapshot("alder-lake").snapshot;
  machine.cpus.resize(2);
  machine.system->kernel_log->clear();
  for (const auto& [name, text] : files) machine.system->files.by_path[kCpuFolder + name] = text;
  return machine;
}

TEST_F(Green, ACoreTypeThatIsOfflineOrHiddenIsIncomplete) {
  const Ran offline = Judge(WithoutECores({{"present", "0-3"}, {"online", "0-1"}}));
  EXPECT_EQ(offline.status, kExitIncomplete);
  EXPECT_THAT(offline.out, HasSubstr("no e_core is visible: CPUs 2-3 are offline"));

  Snapshot hidden = WithoutECores({});
  hidden.hidden_cpus = {2, 3};
  EXPECT_EQ(Judge(hidden).status, kExitIncomplete);
  const std::string waivers = folder_.Write(
      "waivers.yaml",
      "format: 1\nwaivers: [{check: '*', outcomes: [blocked], scope: {core: e_core}, reason: x}]");
  EXPECT_EQ(Judge(hidden, {"--waivers", waivers}).status, kExitConforms);
}

TEST_F(Green, ACoreTypeThatThePartMayLackIsSaidToBeUnchecked) {
  Snapshot some_hidden = WithoutECores({});
  some_hidden.cpus.pop_back();
  some_hidden.hidden_cpus = {1};
  for (const Snapshot& machine :
       {WithoutECores({}), some_hidden,
        WithoutECores({{"present", "0-3"}, {"online", "0-1"}, {"smt/control", "off"}})}) {
    const Ran ran = Judge(machine);
    EXPECT_EQ(ran.status, kExitConforms) << ran.out;
    EXPECT_THAT(ran.out, HasSubstr("unchecked  the e_core: no CPU of this type is visible"));
  }
}

TEST_F(Green, EveryReportOfAFileSaysThatTheLiveChecksDidNotRun) {
  EXPECT_THAT(Judge(metal_).out, HasSubstr("unchecked  the live checks"));
  EXPECT_THAT(Judge(metal_, {"--format", "ktap"}).out, HasSubstr("unchecked the live checks"));
  for (const char* report : {"out/results.json", "out/junit.xml", "out/report.html"}) {
    EXPECT_THAT(ReadFile(folder_ / report, kMaxResultsBytes), HasSubstr("the live checks"));
  }
}

TEST_F(Green, MetalThatIsDeclaredAGuestSaysWhatWasAssumedAndWhatItLacks) {
  const Snapshot lesser = With(metal_, "pt.num_address_ranges"_field, 1);
  EXPECT_EQ(Judge(lesser).status, kExitMismatch);
  EXPECT_THAT(Judge(lesser, {"--profile", "guest"}).out,
              AllOf(HasSubstr("hypervisor bit is clear"),
                    HasSubstr("pt.num_address_ranges 1 (the model has 2)")));
  EXPECT_THAT(Judge(guest_, {"--profile", "guest"}).out, Not(HasSubstr("hypervisor bit")));
}

TEST_F(Green, ExpectationsAreFoundBehindLinksAndMustBeThere) {
  namespace fs = std::filesystem;
  const std::vector<std::string> flags = {"--expectations", bench_.lab()};
  EXPECT_EQ(Judge(metal_, flags).status, kExitBadInput);
  bench_.Put("waivers.yaml", "format: 1\nwaivers: []\n");
  EXPECT_THAT(Judge(metal_, flags).err, HasSubstr("there is no expectation file"));

  folder_.Write("elsewhere/one.yaml",
                "format: 1\nname: One range\noverride: {family: 6}\nevidence: derived\n"
                "all_cores: {pt: {num_address_ranges: 1}}\n");
  fs::create_directory_symlink(folder_ / "elsewhere", bench_.lab() + "/linked");
  fs::create_directory_symlink(folder_ / "elsewhere", bench_.lab() + "/again");
  fs::create_directory_symlink(bench_.lab(), folder_ / "elsewhere/loop");
  EXPECT_EQ(Judge(metal_, flags).status, kExitMismatch);
  fs::create_directory_symlink(folder_ / "unmounted", bench_.lab() + "/dangling");
  EXPECT_THAT(Judge(metal_, flags).err, HasSubstr("this link leads nowhere"));
}

TEST_F(Green, ANewFindingInsideAWaivedCheckIsARegression) {
  const std::string waivers =
      folder_.Write("waivers.yaml", "format: 1\nwaivers: [{check: pt.*, reason: x}]\n");
  const Snapshot bad = With(metal_, "pt.num_address_ranges"_field, 1);
  const Ran ran = Diff(bad, With(bad, "pt.cycle_thresholds"_field, 0xfff), {"--waivers", waivers});
  EXPECT_EQ(ran.status, kExitMismatch);
  EXPECT_THAT(ran.out, HasSubstr("fails in a new way: pt.cycle_thresholds"));
}

TEST_F(Green, EachReportShowsTheCodeThatAWaiverCanName) {
  const Snapshot bad = With(metal_, "pt.num_address_ranges"_field, 1);
  EXPECT_THAT(Judge(bad).out, HasSubstr("\n  code     unlike_model\n"));
  EXPECT_THAT(ReadFile(folder_ / "out/junit.xml", kMaxResultsBytes),
              HasSubstr("\ncode      unlike_model\n"));
  EXPECT_THAT(ReadFile(folder_ / "out/report.html", kMaxResultsBytes),
              HasSubstr("code: unlike_model"));
  const std::string waivers = folder_.Write(
      "waivers.yaml",
      "format: 1\nwaivers:\n"
      "  - {check: pt.*, code: unlike_model, fields: {field: pt.num_*}, reason: x}\n");
  EXPECT_EQ(Judge(bad, {"--waivers", waivers}).status, kExitConforms);
  EXPECT_EQ(Judge(With(bad, "pt.cycle_thresholds"_field, 0xfff), {"--waivers", waivers}).status,
            kExitMismatch);
}

TEST_F(Green, AGuestThatShrinksIsARegressionAndOneThatGrowsIsNot) {
  const Snapshot shrunk = With(guest_, "perfmon.general_counters"_field, 2);
  const Ran ran = Diff(guest_, shrunk, {});
  EXPECT_EQ(ran.status, kExitMismatch);
  EXPECT_THAT(ran.out, testing::ContainsRegex("LOST +perfmon.general_counters .* -> 2"));
  EXPECT_EQ(Diff(shrunk, guest_, {}).status, kExitConforms);
}

TEST_F(Green, AGuestIsNotPassedOnFieldsThatItsHostsDumpLacks) {
  const Snapshot host = With(TestSnapshot("sapphire-rapids").snapshot, "lbr.format"_field, 0x3f);
  const Snapshot guest = With(host, "cpu.hypervisor"_field, 1);
  Judge(guest, {"--host", bench_.Save(host)});
  EXPECT_EQ(ResultOf("guest.host.lbr").outcome, Outcome::kPass);

  const Ran ran = Judge(guest, {"--host", bench_.Save(PartOfModel("sapphire-rapids"))});
  EXPECT_EQ(ResultOf("guest.host.pt").outcome, Outcome::kPass);
  EXPECT_EQ(ResultOf("guest.host.lbr").outcome, Outcome::kSkip);
  EXPECT_EQ(ResultOf("guest.host.pebs").outcome, Outcome::kSkip);
  EXPECT_THAT(ran.out, HasSubstr("unchecked  guest.host.lbr: lbr.format could not be compared"));
}

TEST_F(Green, APmuWithEveryEventAbsentIsNoPmu) {
  TestSnapshot stub("skylake");
  stub.Set("cpu.hypervisor"_field, 1);
  stub.Set("pt.present"_field, 0);
  stub.Set("perfmon.version"_field, 1);
  stub.Set("perfmon.events_absent"_field, 0xff);
  const Ran ran = Judge(stub.snapshot);
  EXPECT_EQ(ran.status, kExitMismatch);
  EXPECT_THAT(ResultOf("perfmon.pmu.present").reason, HasSubstr("vpmc.enable"));
  EXPECT_EQ(Judge(stub.snapshot, {"--profile", "guest-no-pmu"}).status, kExitConforms);
}

TEST_F(Green, AFaultOnAnMsrOfThePmuInTheBootLogFails) {
  TestSnapshot machine("sapphire-rapids");
  machine.log().emplace_back(
      "unchecked MSR access error: RDMSR from 0x64e at rIP: 0x1 (x+0x1/0x2)");
  EXPECT_EQ(Judge(machine.snapshot).status, kExitConforms);
  const std::string line =
      "unchecked MSR access error: WRMSR to 0x38f (tried to write 0x1000f0000003f)";
  machine.log().push_back(line);
  EXPECT_EQ(Judge(machine.snapshot).status, kExitMismatch);
  EXPECT_THAT(ResultOf("perfmon.driver.no_msr_faults").findings,
              Contains(testing::Field(&Finding::observed, line)));
}

}  // namespace
}  // namespace pmuvet
