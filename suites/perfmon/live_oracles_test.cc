#include "suites/perfmon/live_oracles.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cerrno>

#include "expectations/loader/defects.h"
#include "fixtures/perf/testing/perf_data.h"

namespace pmuvet::perfmon {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

const Tolerance kExact{};
const Tolerance kTenth{.bound = 0.1};

// One tally for each general counter, from 0 up.
Tallies OnGeneral(std::int64_t expected, const std::vector<std::int64_t>& observed, int cpu = 0) {
  Tallies tallies;
  for (const std::int64_t count : observed) {
    const auto index = static_cast<std::uint32_t>(tallies.size() + 1);
    tallies.push_back({Counter::FromPage(index, 0), cpu, "branches", expected, count});
  }
  return tallies;
}

// The only finding, as one line.
std::string Only(const Findings& findings) {
  if (findings.size() != 1) return std::to_string(findings.size()) + " findings";
  const Finding& f = findings[0];
  return f.what + ": " + f.expected + ", not " + f.observed + ": " + f.detail;
}

TEST(Counter, IsNamedByItsRdpmcIndexOrElseItsPlace) {
  const Tallies wrong = {{Counter::FromPage(0x40000002, 0), 0, "cycles"},
                         {Counter::FromPage(0, 3), 0, "cycles"}};
  EXPECT_EQ(OneFinding(wrong, "").what, "cycles on fixed counter 1 and group member 3");
}

TEST(LoopCounts, NameTheOneCounterThatIsWrong) {
  EXPECT_THAT(JudgeLoopCounts(OnGeneral(2000, {2000, 2000}), kExact), IsEmpty());
  EXPECT_EQ(Only(JudgeLoopCounts(OnGeneral(2000, {2000, 2001, 2000}, 7), kExact)),
            "branches on general counter 1: 2000, not 2001: the counter overcounts (CPU 7)");
  EXPECT_THAT(Only(JudgeLoopCounts(OnGeneral(2000, {1999}), kExact)), HasSubstr("undercounts"));
  EXPECT_THAT(Only(JudgeLoopCounts(OnGeneral(2000, {2000, 0}), kExact)), HasSubstr("reads zero"));
}

TEST(LoopCounts, GiveOneFindingForOneCauseOnManyCpus) {
  Tallies counts = OnGeneral(2000, {2000, 2000, 0, 0}, 0);
  for (const Tally& tally : OnGeneral(2000, {2000, 2000, 0, 0}, 1)) counts.push_back(tally);
  EXPECT_EQ(Only(JudgeLoopCounts(counts, kExact)),
            "branches on general counters 2-3: 2000, not 0: 4 general counters are advertised, "
            "but only 2 work (CPUs 0-1)");
  EXPECT_EQ(JudgeLoopCounts(OnGeneral(2000, {0, 2100}), kExact).size(), 2);
}

TEST(LoopCounts, MatchBroadwellsDefectOnlyForItsUpperCounters) {
  const auto defect =
      std::ranges::find(KnownDefects(), "broadwell-upper-counters-miss-user-mode", &Defect::id);
  ASSERT_NE(defect, KnownDefects().end());
  const auto matches = [&](const std::vector<std::int64_t>& counts) {
    const Finding finding = JudgeLoopCounts(OnGeneral(9, counts), kExact).at(0);
    return Matches(defect->what, finding.what) && Matches(defect->observed, finding.observed);
  };
  EXPECT_TRUE(matches({9, 9, 9, 9, 0, 0, 0, 0}));
  EXPECT_FALSE(matches({9, 9, 9, 0, 0, 0, 0, 0}));
  EXPECT_FALSE(matches({9, 9, 9, 9, 8, 8, 8, 8}));
}

TEST(LoopCounts, AreUnconfirmedOnlyWithinTheGrossBound) {
  const Tolerance provisional{.gross = 4, .provisional = true};
  EXPECT_TRUE(JudgeLoopCounts(OnGeneral(2000, {2004}), provisional).at(0).unconfirmed);
  EXPECT_FALSE(JudgeLoopCounts(OnGeneral(2000, {2001, 2005}), provisional).at(0).unconfirmed);
  EXPECT_FALSE(JudgeLoopCounts(OnGeneral(2000, {INT64_MIN}), provisional).at(0).unconfirmed);
}

TEST(FixedOnlyCounts, BlameTheKernelForAGeneralCounter) {
  Tallies counts = {{Counter::FromPage(0x40000001, 0), 0, "event 0x0100", 2000, 2000}};
  EXPECT_THAT(JudgeFixedOnlyCounts(counts, kExact), IsEmpty());
  counts.push_back({Counter::FromPage(1, 1), 0, "event 0x0100", 2000, 0});
  const Findings findings = JudgeFixedOnlyCounts(counts, kExact);
  EXPECT_THAT(Only(findings), HasSubstr("event 0x0100 on general counter 0: 2000, not 0"));
  EXPECT_EQ(findings.at(0).layer, Layer::kKernel);
}

TEST(Capacity, BlamesTheGeneralCountersAloneWhenTheyAreWrong) {
  EXPECT_THAT(JudgeCapacity({8, 9, 9}, {8, 9, 9}), IsEmpty());
  EXPECT_THAT(Only(JudgeCapacity({8, 9, 9}, {6, 7, 7})), HasSubstr("general counters: 8, not 6"));
  EXPECT_THAT(Only(JudgeCapacity({8, 9, 9}, {8, 9, 8})), HasSubstr("for cycles: 9, not 8"));
}

TEST(Carries, NameTheBitThatIsLost) {
  EXPECT_THAT(JudgeCarries(OnGeneral(16000, {16090}), 48), IsEmpty());
  EXPECT_THAT(Only(JudgeCarries(OnGeneral(16000, {16090, 16090 - (1LL << 32)}), 48)),
              HasSubstr("bit 32 of a 48-bit counter"));
  EXPECT_THAT(Only(JudgeCarries(OnGeneral(16000, {16090 + (1LL << 48) - (1LL << 24)}), 48)),
              HasSubstr("bit 24"));
}

TEST(Cycles, DoubleWithTheWorkDespiteAnOddRun) {
  const CycleRuns healthy{"cycles", {100, 100, 400}, {200, 900, 205}};
  EXPECT_THAT(JudgeCycleRatios({healthy}, kTenth), IsEmpty());
  EXPECT_THAT(Only(JudgeCycleRatios({healthy, {"stuck", {100}, {100}}}, kTenth)),
              HasSubstr("not 1.000 times"));
  EXPECT_THAT(Only(JudgeCycleRatios({{"a", {0}, {0}}, {"b", {0}, {0}}}, kTenth)),
              HasSubstr("a and b: more than 0"));
  EXPECT_THAT(JudgeCycleTwins(healthy, healthy, kTenth), IsEmpty());
  EXPECT_THAT(Only(JudgeCycleTwins(healthy, {"half", {}, {100, 450, 102}}, kTenth)),
              HasSubstr("not 0.500 times"));
}

TEST(Rdpmc, MustLieBetweenTheReads) {
  const auto judge = [](std::uint64_t rdpmc) {
    return JudgeRdpmc({{Counter::FromPage(1, 0), 0, 50, rdpmc, 2100}}, 1000);
  };
  EXPECT_THAT(judge(1050), IsEmpty());
  EXPECT_THAT(judge(1100), IsEmpty());
  EXPECT_THAT(Only(judge(50)), HasSubstr("1050, not 50"));
  EXPECT_THAT(Only(judge(1101)), HasSubstr("1100, not 1101"));
}

TEST(Samples, AreOneAPeriod) {
  const Tolerance one{.bound = 1};
  EXPECT_THAT(JudgeSampleCounts(OnGeneral(100, {99, 100, 101}), one), IsEmpty());
  EXPECT_THAT(Only(JudgeSampleCounts(OnGeneral(100, {0}), one)), HasSubstr("never arrives"));
  EXPECT_THAT(Only(JudgeSampleCounts(OnGeneral(100, {90}), one)), HasSubstr("are lost"));
  EXPECT_THAT(Only(JudgeSampleCounts(OnGeneral(100, {200}), one)), HasSubstr("more overflow"));
}

TEST(Samples, MaySkidIntoTheKernelNowAndThen) {
  std::vector<perf::Sample> samples(10, {.ip = 0x1008});
  samples[0].ip = 0xffff'ffff'8100'0000;
  EXPECT_THAT(JudgeSampleAddresses(samples, {0x1000, 0x1020}, kTenth), IsEmpty());
  samples[1].ip = 0x1020;
  EXPECT_THAT(Only(JudgeSampleAddresses(samples, {0x1000, 0x1020}, kTenth)), HasSubstr("2 of 10"));
}

TEST(Samples, OfARealUserOnlyRecordingSkidLessThanTheBound) {
  const auto recording = perf::ReadCorpusRecording("autofdo.propeller_sample_1.data");
  if (!recording) GTEST_SKIP() << "no corpus";
  const CodeRange user_space{0, 1ULL << 63};
  EXPECT_THAT(JudgeSampleAddresses(recording->records.samples, user_space, kTenth), IsEmpty());
  EXPECT_THAT(Only(JudgeSampleAddresses(recording->records.samples, user_space, kExact)),
              HasSubstr("3 of 3740"));
}

TEST(UserCounts, LeaveOutTheKernel) {
  const Tolerance one_a_call = Times({.bound = 1}, 100);
  EXPECT_THAT(JudgeUserCounts(OnGeneral(400, {300, 400, 500}), one_a_call), IsEmpty());
  EXPECT_THAT(Only(JudgeUserCounts(OnGeneral(400, {9000}), one_a_call)),
              HasSubstr("counts the kernel"));
  EXPECT_THAT(OfWorkingCounters(OnGeneral(400, {0, 9000, 7}), OnGeneral(1000, {0, 1010, 1 << 30})),
              ElementsAre(::testing::Field(&Tally::observed, 9000)));
}

TEST(KernelCounts, HoldSystemCallsAndNoUserLoop) {
  const auto judge = [](std::int64_t over_calls, std::int64_t over_loop) {
    return JudgeKernelCounts(OnGeneral(0, {over_calls}), 100, OnGeneral(0, {over_loop}), 16000,
                             kTenth);
  };
  EXPECT_THAT(judge(9000, -40), IsEmpty());
  EXPECT_THAT(Only(judge(9400, 16000)), HasSubstr("counts user mode"));
  EXPECT_THAT(Only(judge(0, 0)), HasSubstr("misses system calls"));
}

TEST(Rotation, GivesBothGroupsATurnAndLosesNothing) {
  const auto turn = [](std::uint64_t running, std::uint64_t count) {
    return perf::Reading{.time_enabled = 100, .time_running = running, .values = {{count}}};
  };
  EXPECT_THAT(JudgeRotation({1000, turn(60, 300), turn(40, 700)}, kExact), IsEmpty());
  EXPECT_THAT(Only(JudgeRotation({1000, turn(100, 1000), turn(0, 0)}, kExact)),
              HasSubstr("never ran"));
  EXPECT_THAT(Only(JudgeRotation({1000, turn(60, 300), turn(40, 690)}, kExact)),
              HasSubstr("1000, not 990"));
  EXPECT_DOUBLE_EQ((Rotation{1000, turn(50, 1), turn(25, 1)}).IdleShare(), 0.25);
}

TEST(ForeignEvent, NeverRunsAndIsRefused) {
  const perf::Reading idle{.time_enabled = 9, .values = {{0}}};
  EXPECT_THAT(JudgeForeignEvent({"cpu_atom", 0, idle, ENOENT, EINVAL}), IsEmpty());
  EXPECT_THAT(Only(JudgeForeignEvent({"cpu_atom", 0, {9, 9, {{8000}}}, 0, EINVAL})),
              HasSubstr("8000 instructions"));
  EXPECT_THAT(Only(JudgeForeignEvent({"cpu_atom", 0, idle, 0, EINVAL})), HasSubstr("ENOENT"));
  EXPECT_THAT(Only(JudgeForeignEvent({"cpu_atom", 0, idle, ENOENT, 0})), HasSubstr("EINVAL"));
}

}  // namespace
}  // namespace pmuvet::perfmon
