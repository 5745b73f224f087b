// The comparisons that need no known workload, on what real processors recorded.
#include <gmock/gmock.h>

#include "fixtures/perf/testing/perf_data.h"
#include "suites/lbr/stacks.h"

namespace pmuvet::lbr {
namespace {

struct Recording {
  const char* name;
  std::size_t depth;
  std::size_t doubled_newest = 0;
  std::size_t leaks = 0;  // of a recording of user mode alone
};

const Recording kRecordings[] = {
    {"autofdo.propeller_sample_1.data", 32, 966, 5},
    {"simpleperf.perf_lbr.data", 32, 12, 1},
    {"simpleperf.perf_b.data", 16},
    {"quipper.branch-4.14.data", 32},
    {"quipper.callgraph_and_branch-3.8.data", 16, 37},
};

// Without the code, all that is known is that it runs forward from a target to the next branch.
std::optional<bool> RunsForward(const perf::Branch& older, const perf::Branch& newer) {
  return older.to <= newer.from && newer.from - older.to < 0x10000;
}

void ExpectPlainFields(const Stacks& stacks, std::size_t depth) {
  EXPECT_THAT(stacks.samples, Each(Has(HardwareIndex, IsBetween(0, depth - 1))));
  for (const auto wrong : {HasBothPredictions, IsTransactional, IsPrivileged, HasReservedBits}) {
    EXPECT_THAT(stacks, NoRecord(wrong));
  }
}

TEST(LbrCorpus, RealStacksAreRightButForTheirLeaks) {
  for (const Recording& recording : kRecordings) {
    SCOPED_TRACE(recording.name);
    const std::optional<perf::PerfData> data = perf::ReadCorpusRecording(recording.name);
    if (!data) GTEST_SKIP() << kNoCorpus;
    const Stacks stacks{data->records.samples};

    EXPECT_THAT(stacks.Longest(), IsAtMost(recording.depth));
    EXPECT_THAT(stacks.Fullest(), Is(recording.depth));
    EXPECT_THAT(stacks.OverwrittenShare(), IsRare({.bound = 0.5}));
    EXPECT_THAT(stacks, NoRecord(HasNoPrediction));
    ExpectPlainFields(stacks, recording.depth);
    const Links links = CountLinks(stacks, RunsForward);
    EXPECT_EQ(links.doubled_newest, recording.doubled_newest);
    EXPECT_THAT(Share(links.broken.size(), links.total), IsRare({.bound = 0.01}));

    if (data->events.front().attr.exclude_kernel == 0) continue;
    EXPECT_EQ(stacks.Records(LeavesKernel).size(), recording.leaks);
    EXPECT_THAT(stacks, NoRecord(TargetsKernel));
  }
}

TEST(LbrCorpus, ARealCallStackHasNoFlagsAndNoLeak) {
  const auto data = perf::ReadCorpusRecording("perfparser.lbr-callstack.data");
  if (!data) GTEST_SKIP() << kNoCorpus;
  const Stacks stacks{data->records.samples};
  EXPECT_EQ(stacks.Fullest(), 4);
  ExpectPlainFields(stacks, 32);
  EXPECT_THAT(stacks, NoRecord(LeavesKernel));
  EXPECT_THAT(stacks, NoRecord(TargetsKernel));
}

}  // namespace
}  // namespace pmuvet::lbr
