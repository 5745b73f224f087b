#include "suites/topdown/breakdown.h"

#include "fixtures/check/test_judge.h"

namespace pmuvet::topdown {
namespace {

Result Sum(double slots, double backend, std::uint64_t switches) {
  static Breakdown run;
  run = {.workload = "this",
         .slots = slots,
         .metrics = {250, 250, 250, backend},
         .switches = switches};
  return JudgeBody([](Context&) {
    ExpectLevelOneFillsSlots({{.slots = 4, .metrics = {1, 1, 1, 1}}, run}, {.bound = 0.016});
  });
}

TEST(LevelOneSum, QuotesTheWorstRun) {
  EXPECT_EQ(Sum(1000, 240, 0).outcome, Outcome::kPass);
  const Finding finding = Sum(1000, 100, 0).findings.at(0);
  EXPECT_EQ(finding.observed, "85.0 %");
  EXPECT_EQ(finding.detail, "on this, of 1000 slots");
}

TEST(LevelOneSum, ContextSwitchesExplainASmallExcessAndNoShortfall) {
  EXPECT_EQ(Sum(1000, 290, 0).outcome, Outcome::kFail);
  EXPECT_EQ(Sum(1000, 290, 10).outcome, Outcome::kPass);
  EXPECT_EQ(Sum(1000, 350, 1000).outcome, Outcome::kFail);
  EXPECT_EQ(Sum(1000, 210, 10).outcome, Outcome::kFail);
}

TEST(LevelOneSum, FailsWithoutSlots) { EXPECT_EQ(Sum(0, 0, 0).outcome, Outcome::kFail); }

}  // namespace
}  // namespace pmuvet::topdown
