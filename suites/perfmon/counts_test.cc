#include "suites/perfmon/counts.h"

#include "expectations/loader/defects.h"
#include "fixtures/check/test_judge.h"
#include "fixtures/perf/testing/perf_data.h"

namespace pmuvet::perfmon {
namespace {

using ::testing::HasSubstr;

const Tolerance kExact{};
constexpr std::uint32_t kFixed0 = 0x40000001;

// One count for each general counter, from 0 up.
Counts OnGeneral(std::int64_t expected, const std::vector<std::int64_t>& observed, int cpu = 0) {
  Counts counts;
  for (const std::int64_t count : observed) {
    const auto index = static_cast<std::uint32_t>(counts.size() + 1);
    counts.push_back({Counter::FromPage(index, counts.size(), cpu), "branches", expected, count});
  }
  return counts;
}

Result Asserting(std::function<void()> assertions) {
  static std::function<void()> body;
  body = std::move(assertions);
  return JudgeBody([](Context&) { body(); });
}

Result OfLoop(const Counts& counts, const Tolerance& events = kExact) {
  return Asserting([&] { ExpectLoopCounts(counts, events); });
}

// The only finding, as one line.
std::string Only(const Result& result) {
  if (result.findings.size() != 1) return std::to_string(result.findings.size()) + " findings";
  const Finding& f = result.findings[0];
  return f.code + ", " + f.what + ": " + f.expected + ", not " + f.observed + ": " + f.detail;
}

TEST(Counter, IsNamedByItsRdpmcIndexOrElseItsPlace) {
  const CounterCount fixed{Counter::FromPage(kFixed0 + 1, 0, 0), "cycles"};
  const CounterCount unknown{Counter::FromPage(0, 3, 0), "cycles"};
  EXPECT_EQ(OnCounters({fixed, unknown}, {}).what, "cycles on fixed counter 1 and group member 3");
  EXPECT_EQ(OnCounters({fixed}, {.cause = "dead"}).detail, "dead (IA32_FIXED_CTR1 on CPU 0)");
  EXPECT_EQ(OnCounters({unknown}, {.cause = "dead"}).detail, "dead (CPU 0)");
}

TEST(LoopCounts, NameTheOneCounterThatIsWrong) {
  EXPECT_EQ(OfLoop(OnGeneral(2000, {2000, 2000})).outcome, Outcome::kPass);
  EXPECT_EQ(Only(OfLoop(OnGeneral(2000, {2000, 2001, 2000}, 7))),
            "overcounts, branches on general counter 1: 2000, not 2001: the counter overcounts "
            "(IA32_PMC1 on CPU 7)");
  EXPECT_THAT(Only(OfLoop(OnGeneral(2000, {2000, 1999}))),
              HasSubstr("undercounts, branches on general counter 1:"));
  EXPECT_THAT(Only(OfLoop(OnGeneral(2000, {2000, 0}))), HasSubstr("reads zero"));
}

TEST(LoopCounts, GiveOneFindingForOneCauseOnManyCpus) {
  Counts counts = OnGeneral(2000, {2000, 2000, 0, 0}, 0);
  for (const CounterCount& count : OnGeneral(2000, {2000, 2000, 0, 0}, 1)) counts.push_back(count);
  EXPECT_EQ(Only(OfLoop(counts)),
            "reads_zero, branches on general counters 2-3: 2000, not 0: 4 general counters are "
            "advertised, but only 2 work (IA32_PMC2-3 on CPUs 0-1)");
  EXPECT_EQ(OfLoop(OnGeneral(2000, {0, 2100})).findings.size(), 2);
}

TEST(LoopCounts, MatchBroadwellsDefectOnlyForItsUpperCounters) {
  const auto defect =
      std::ranges::find(KnownDefects(), "broadwell-upper-counters-miss-user-mode", &Defect::id);
  ASSERT_NE(defect, KnownDefects().end());
  const auto matches = [&](const Counts& counts) {
    const Finding finding = OfLoop(counts).findings.at(0);
    return pmuvet::Matches(defect->finding.code, finding.code) &&
           pmuvet::Matches(defect->finding.fields.at("msrs"), finding.fields.at("msrs"));
  };
  Counts upper = OnGeneral(9, {9, 9, 9, 9, 0, 0, 0, 0});
  EXPECT_TRUE(matches(upper));
  EXPECT_FALSE(matches(OnGeneral(9, {9, 9, 9, 0, 0, 0, 0, 0})));
  EXPECT_FALSE(matches(OnGeneral(9, {9, 9, 9, 9, 8, 8, 8, 8})));
  upper.push_back({Counter::FromPage(kFixed0, 8, 0), "instructions", 9, 0});
  EXPECT_FALSE(matches(upper));
}

TEST(LoopCounts, AreUnconfirmedOnlyWithinTheGrossBound) {
  const Tolerance provisional{.gross = 4, .provisional = true};
  EXPECT_EQ(OfLoop(OnGeneral(2000, {2004}), provisional).outcome, Outcome::kError);
  EXPECT_EQ(OfLoop(OnGeneral(2000, {2001, 2005}), provisional).outcome, Outcome::kFail);
  EXPECT_EQ(OfLoop(OnGeneral(2000, {INT64_MIN}), provisional).outcome, Outcome::kFail);
}

TEST(Counts, WithinTheBoundAreNotNamed) {
  const Tolerance one{.bound = 1};
  EXPECT_EQ(OfLoop(OnGeneral(100, {99, 100, 101}), one).outcome, Outcome::kPass);
  EXPECT_THAT(Only(OfLoop(OnGeneral(100, {101, 102}), one)), HasSubstr("general counter 1:"));
}

TEST(Counts, WithOneSymptomShareAFinding) {
  const Symptom misplaced{"misplaced", "", Layer::kKernel};
  const Result result = Asserting([&] {
    ExpectCounts(OnGeneral(9, {0, 8, 9, 10}), kExact, {.high = misplaced, .low = misplaced});
  });
  EXPECT_THAT(Only(result), HasSubstr("general counters 0-1,3: 9, not 0"));
  EXPECT_EQ(result.findings.at(0).layer, Layer::kKernel);
  EXPECT_EQ(result.findings.at(0).fields.at("count"), "0");
}

TEST(ErrorInWidth, IsTheWeightOfTheLostBit) {
  const auto error = [](std::int64_t observed) {
    return ErrorInWidth(OnGeneral(16000, {observed}).front(), 48);
  };
  EXPECT_EQ(error(16090), 90);
  EXPECT_EQ(error(16000 - (1LL << 32)), 1ULL << 32);
  EXPECT_EQ(error(16000 + (1LL << 48) - (1LL << 24)), 1ULL << 24);
}

TEST(Samples, MayLieOutsideTheLoopAtEitherEnd) {
  std::vector<perf::Sample> samples(10, {.ip = 0x1000});
  samples[0].ip = 0xfff;
  samples[1].ip = 0x1020;
  EXPECT_DOUBLE_EQ(ShareOutside({0x1000, 0x1020}, samples), 0.2);
}

TEST(Samples, OfARealUserOnlyRecordingSkidLessThanTheBound) {
  const auto recording = perf::ReadCorpusRecording("autofdo.propeller_sample_1.data");
  if (!recording) GTEST_SKIP() << kNoCorpus;
  const double in_kernel = ShareOutside({0, 1ULL << 63}, recording->records.samples);
  EXPECT_DOUBLE_EQ(in_kernel, 3.0 / 3740);
  EXPECT_THAT(in_kernel, IsWithin(Tolerance{.bound = 0.1}));
}

}  // namespace
}  // namespace pmuvet::perfmon
