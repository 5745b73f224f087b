// Machines that labs have sent back: today's checks judge each capture as its run did.
// See docs/send-back.md.

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "fixtures/machine/read.h"
#include "fixtures/support/text.h"
#include "reports/json.h"
#include "runners/engine/host_check.h"
#include "runners/tests/test_program.h"

namespace pmuvet {
namespace {

namespace fs = std::filesystem;
using Lines = std::vector<std::string>;

const std::string kMachines = "runners/tests/machines";
const std::string kSample = kMachines + "/emulated-alder-lake";

std::string Summary(const Result& result) {
  std::set<std::string> whats;
  for (const Finding& finding : result.findings) whats.insert(finding.what);
  if (whats.empty()) return Name(result.outcome);
  return "fail of " + Join({whats.begin(), whats.end()}, ", ");
}

// One machine's folder.
class Replay {
 public:
  explicit Replay(const std::string& folder)
      : machine_(ReadMachineFile(folder + "/capture.json")),
        then_(ReadResultsFile(folder + "/results.json").hosts.at(0)) {
    const std::string path = folder + "/false-alarms.txt";
    const std::string text = fs::exists(path) ? ReadFile(path, kMaxResultsBytes) : "";
    for (const std::string_view line : Split(text, '\n')) {
      false_alarms_.emplace(Trim(line.substr(0, line.find('#'))));
    }
  }

  Snapshot& machine() { return machine_; }

  Lines Regressions() const {
    static const RunConfig kConfig({}, false);
    const HostResults now =
        HostCheck(kConfig, machine_, {{.profile = Name(then_.profile)}}, {}).Run();
    Lines lines;
    for (const Result& result : now.results) CompareStatic(result, lines);
    const Match match = kConfig.library.MatchMachine(machine_);
    for (const Result& before : then_.results) ExpectStillRuns(before, match, lines);
    return lines;
  }

 private:
  // What passed or failed must do so again. The rest, and new checks, may do anything but fail.
  void CompareStatic(const Result& now, Lines& lines) const {
    const auto before = std::ranges::find_if(
        then_.results, [&](const Result& other) { return IsSameCase(now, other); });
    std::string wanted = "no failure";
    bool right = now.outcome != Outcome::kFail && now.outcome != Outcome::kError;
    if (before != then_.results.end() && !false_alarms_.contains(now.id) &&
        (before->outcome == Outcome::kPass || !before->findings.empty())) {
      wanted = Summary(*before);
      right = Summary(now) == wanted;
    }
    if (right) return;
    lines.push_back(fmt::format("{} [{}]: expected {}, now {} ({})", now.id, now.core, wanted,
                                Summary(now), now.reason));
  }

  // A measurement cannot be made again, but the capture decides whether it would be.
  void ExpectStillRuns(const Result& before, const Match& match, Lines& lines) const {
    const auto check = std::ranges::find(AllChecks(), before.id, &Check::id);
    if (check == AllChecks().end()) return lines.push_back(before.id + " no longer exists");
    if (!before.cpu || before.outcome != Outcome::kPass) return;
    const Subject subject{machine_, match, then_.profile, nullptr, true};
    for (const CoreType& core : match.cores) {
      const auto cpu = std::ranges::find(core.cpus, *before.cpu, &Cpu::number);
      Result result;
      if (cpu == core.cpus.end() || Context(subject, core, **cpu, result).MeetsNeeds(*check))
        continue;
      lines.push_back(fmt::format("{} [{}]: passed, and would now not run ({})", before.id,
                                  before.core, result.reason));
    }
  }

  Snapshot machine_;
  HostResults then_;
  std::set<std::string> false_alarms_;
};

TEST(Adopted, EachMachineIsJudgedAsItsRunWas) {
  int machines = 0;
  for (const auto& entry : fs::directory_iterator(kMachines)) {
    if (!entry.is_directory()) continue;
    ++machines;
    EXPECT_EQ(Join(Replay(entry.path()).Regressions(), "\n"), "") << entry.path();
  }
  EXPECT_GE(machines, 1);
}

TEST(Adoption, AChangedVerdictOrALostCheckIsARegression) {
  Replay replay(kSample);
  replay.machine().system->pmus.at("cpu_core").by_path["format/inv"] = std::string("config:22");
  replay.machine().system->privileges.perfmon = false;
  replay.machine().system->files.by_path["/proc/sys/kernel/perf_event_paranoid"] = std::string("2");
  const std::string lines = Join(replay.Regressions(), "\n");
  EXPECT_NE(lines.find("perfmon.sysfs.formats [p_core]: expected pass, now fail of format/inv"),
            std::string::npos)
      << lines;
  EXPECT_NE(lines.find("passed, and would now not run"), std::string::npos) << lines;
}

class Adopt : public testing::Test {
 protected:
  Adopt() {
    fs::copy(kSample, folder_ / "from lab");
    fs::create_directory(folder_ / "machines");
  }

  Ran Run(const std::string& name) const {
    return RunProgram({kMachines + "/adopt.sh", PMUVET_PROGRAM, folder_ / "machines", name,
                       folder_ / "from lab"});
  }

  void Rewrite(const Results& results) const {
    folder_.Write("from lab/results.json", ToJson(results));
  }

  void ExpectRefused(const std::string& name, const std::string& cause) const {
    const Ran ran = Run(name);
    EXPECT_EQ(ran.status, 2);
    EXPECT_NE(ran.err.find(cause), std::string::npos) << ran.err;
    EXPECT_TRUE(fs::is_empty(folder_ / "machines"));
  }

  const TempFolder folder_;
  Results results_ = ReadResultsFile(kSample + "/results.json");
};

TEST_F(Adopt, RenamesTheHostAndKeepsTheMarkOfEmulation) {
  const Ran ran = Run("lab-1");
  ASSERT_EQ(ran.status, 0) << ran.err;
  Replay replay(folder_ / "machines/lab-1");
  EXPECT_EQ(replay.machine().host, "lab-1");
  EXPECT_TRUE(replay.machine().emulated);
  EXPECT_EQ(replay.Regressions(), Lines{});
  EXPECT_EQ(ReadResultsFile(folder_ / "machines/lab-1/results.json").hosts[0].name, "lab-1");
  EXPECT_EQ(Run("lab-1").status, 2);
}

TEST_F(Adopt, AFailureMustComeAgainUnlessItIsListedAsAFalseAlarm) {
  Result& result = *std::ranges::find(results_.hosts[0].results, "pt.output.topa", &Result::id);
  result.outcome = Outcome::kFail;
  result.findings = {{"pt.topa_output", "1", "0"}};
  Rewrite(results_);
  ASSERT_EQ(Run("lab").status, 0);
  EXPECT_EQ(Replay(folder_ / "machines/lab").Regressions().size(), 1U);
  folder_.Write("machines/lab/false-alarms.txt", "pt.output.topa # misread\r\n");
  EXPECT_EQ(Replay(folder_ / "machines/lab").Regressions(), Lines{});
}

TEST_F(Adopt, RefusesWhatDoesNotBelongTogetherAndLeavesNothing) {
  ExpectRefused("../up", "a name has");
  results_.hosts[0].machine.kernel = "5.4.0";
  Rewrite(results_);
  ExpectRefused("lab", "but the results are of");
  folder_.Write("from lab/capture.json", "");
  ExpectRefused("lab", "capture.json:1: the file is empty");
}

}  // namespace
}  // namespace pmuvet
