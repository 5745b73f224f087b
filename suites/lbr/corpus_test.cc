// The oracles that need no known workload, on what real processors recorded.
#include <gmock/gmock.h>

#include "fixtures/perf/testing/perf_data.h"
#include "suites/lbr/oracles.h"

namespace pmuvet::lbr {
namespace {

using testing::IsEmpty;

struct Recording {
  const char* name;
  std::size_t depth;
  std::size_t doubled_newest = 0;
  const char* leak = "";  // of a recording of user mode alone
};

const Recording kRecordings[] = {
    {"autofdo.propeller_sample_1.data", 32, 966, "5 in 3740 stacks"},
    {"simpleperf.perf_lbr.data", 32, 12, "1 in 19 stacks"},
    {"simpleperf.perf_b.data", 16},
    {"quipper.branch-4.14.data", 32},
    {"quipper.callgraph_and_branch-3.8.data", 16, 37},
};

// Without the code, all that is known is that it runs forward from a target to the next branch.
std::optional<bool> RunsForward(const perf::Branch& older, const perf::Branch& newer) {
  return older.to <= newer.from && newer.from - older.to < 0x10000;
}

TEST(LbrCorpus, RealStacksAreSoundButForTheirLeaks) {
  for (const Recording& recording : kRecordings) {
    SCOPED_TRACE(recording.name);
    const std::optional<perf::PerfData> data = perf::ReadCorpusRecording(recording.name);
    if (!data) GTEST_SKIP() << "there is no corpus beside the checkout";
    const Samples& samples = data->records.samples;
    const Capabilities lbr{.depth = recording.depth, .records_mispredicts = true};

    EXPECT_THAT(JudgeDepth(samples, lbr.depth), IsEmpty());
    EXPECT_THAT(JudgeFreeze(samples, {.bound = 0.5}), IsEmpty());
    EXPECT_THAT(JudgePredictionFlags(samples, lbr), IsEmpty());
    EXPECT_THAT(JudgeIndexAndFlags(samples, lbr), IsEmpty());
    const Links links = CountLinks(samples, RunsForward);
    EXPECT_EQ(links.doubled_newest, recording.doubled_newest);
    EXPECT_THAT(JudgeLinks(links, {}, {.bound = 0.01}), IsEmpty());

    if (data->events.front().attr.exclude_kernel == 0) continue;
    const Findings leaks = JudgeNoKernelAddresses(samples);
    ASSERT_EQ(leaks.size(), 1);
    EXPECT_EQ(leaks[0].what, "kernel sources in user-only stacks");
    EXPECT_EQ(leaks[0].observed, recording.leak);
  }
}

TEST(LbrCorpus, ARealCallStackHasNoFlagsAndNoLeak) {
  const auto data = perf::ReadCorpusRecording("perfparser.lbr-callstack.data");
  if (!data) GTEST_SKIP() << "there is no corpus beside the checkout";
  EXPECT_EQ(FullestStack(data->records.samples), 4);
  EXPECT_THAT(JudgePredictionFlags(data->records.samples, {}), IsEmpty());
  EXPECT_THAT(JudgeIndexAndFlags(data->records.samples, {.depth = 32}), IsEmpty());
  EXPECT_THAT(JudgeNoKernelAddresses(data->records.samples), IsEmpty());
}

}  // namespace
}  // namespace pmuvet::lbr
