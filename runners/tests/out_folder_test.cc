// What a command leaves in its --out folder, however it ends.
#include <gmock/gmock.h>

#include <filesystem>

#include "reports/json.h"
#include "runners/engine/pmu_lock.h"
#include "runners/tests/test_program.h"

namespace pmuvet {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using Words = std::vector<std::string>;

constexpr const char* kDump = "docs/examples/guest.txt";

class OutFolder : public testing::Test {
 protected:
  OutFolder() { MakeItGreen(); }

  void MakeItGreen() const {
    EXPECT_EQ(Pmuvet({"judge", kDump, "--out", out_}).status, kExitConforms);
  }
  std::string Read(const std::string& name) const {
    return ReadFile(out_ + "/" + name, kMaxResultsBytes);
  }
  Verdict VerdictIn(const std::string& name) const {
    return VerdictOf(ResultsFromJson(Read(name), name));
  }
  void ExpectItSays(const std::string& cause) const {
    EXPECT_EQ(VerdictIn("results.json"), Verdict::kIncomplete);
    EXPECT_THAT(Read("junit.xml"), testing::AllOf(HasSubstr("<error"), HasSubstr(cause)));
    EXPECT_THAT(Read("report.html"), HasSubstr(cause));
    EXPECT_EQ(VerdictIn("results.json.old"), Verdict::kConforms);
  }

  const TempFolder folder_;
  const std::string out_ = folder_ / "out";
};

TEST_F(OutFolder, ACommandThatCannotStartLeavesNoEarlierVerdictAndLosesNone) {
  const std::string broken = folder_.Write("broken.yaml", "format: 1\nwaivers: [{}]\n");
  for (auto [words, cause] : std::vector<std::pair<Words, std::string>>{
           {{"run", "--waivers", broken}, "broken.yaml:2"},
           {{"run", "--profile", "iron"}, "command line has a mistake"},
           {{"run", "--waivers", ""}, "command line has a mistake"},
           {{"pool", "-w", "a", "--waivers", broken}, "broken.yaml:2"},
           {{"judge", kDump, "--only", "nothing.*"}, "matches no check"},
           {{"judge", "absent.txt"}, "absent.txt"},
           {{"report", "absent.json"}, "absent.json"}}) {
    SCOPED_TRACE(words[0] + ": " + cause);
    words.insert(words.end(), {"--out", out_});
    EXPECT_EQ(Pmuvet(words).status, kExitBadInput);
    ExpectItSays(cause);
    Pmuvet(words);
    ExpectItSays(cause);
    MakeItGreen();
    EXPECT_FALSE(fs::exists(out_ + "/results.json.old"));
  }
}

TEST_F(OutFolder, ARunThatIsKilledWhileItWaitsForTheLockShowsThat) {
  const PmuLock other_run({});
  RunProgram({"sh", "-c", R"sh("$@" 2>"$0" & until [ -s "$0" ]; do sleep 0.1; done; kill -9 $!)sh",
              folder_ / "waiting", PMUVET_PROGRAM, "run", "--out", out_});
  ExpectItSays("still waiting, or was killed");
}

TEST_F(OutFolder, NewerResultsOutrankAKilledRunsJournal) {
  fs::remove_all(out_);
  fs::copy("runners/testdata/journal-format-1", out_);
  EXPECT_THAT(Pmuvet({"report", out_}).out, HasSubstr("the run died"));
  Pmuvet({"run", "--profile", "iron", "--out", out_});
  EXPECT_THAT(Pmuvet({"report", out_}).out, HasSubstr("the run died"));
  MakeItGreen();
  EXPECT_EQ(Pmuvet({"report", out_}).status, kExitConforms);
}

TEST_F(OutFolder, NothingIsWrittenThroughALink) {
  const std::string victim = folder_.Write("victim", "precious");
  fs::remove_all(out_);
  MakeFolder(out_);
  for (const char* name : {"results.json", "results.json.old", "junit.xml", "report.html",
                           "journal.jsonl", "capture.json"}) {
    fs::create_symlink(victim, fs::path(out_) / name);
  }
  EXPECT_NE(Pmuvet({"run", "--only", "*.match_model", "--out", out_}).status, kExitBadInput);
  EXPECT_EQ(Pmuvet({"capture", "-o", out_ + "/capture.json"}).status, kExitConforms);
  EXPECT_EQ(ReadFile(victim, 1 << 20), "precious");
  for (const auto& entry : fs::directory_iterator(out_)) EXPECT_FALSE(entry.is_symlink()) << entry;
  EXPECT_THAT(Pmuvet({"capture", "-o", "/dev/stdout"}).out, HasSubstr("\"cpus\""));
}

}  // namespace
}  // namespace pmuvet
