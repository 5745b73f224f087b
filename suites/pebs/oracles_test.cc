#include "suites/pebs/oracles.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>

#include "expectations/loader/keys.h"
#include "fixtures/perf/testing/perf_data.h"

namespace pmuvet::pebs {
namespace {

constexpr CodeRange kLoop{0x1000, 0x1020}, kOtherLoop{0x2000, 0x2020};
constexpr std::uint64_t kSite = 0x1008, kKernel = 0xffff'ffff'8100'0000;
constexpr std::uint64_t kPeriod = 503;
constexpr Quota kQuota{200 * kPeriod + kPeriod / 2, kPeriod};

// The tolerance that pmuvet ships.
Tolerance Shipped(const char* key) {
  const Expected& stated = FindKey(key)->fallback.value();
  return {stated.bound, stated.gross, stated.evidence == Evidence::kProvisional};
}
Tolerance Delay() { return Shipped("pebs.record_delay"); }
Tolerance Strays() { return Shipped("pebs.stray_samples"); }

// What a PMU gives for kQuota if each record is `delay` events late. A pass takes 10 ns.
Stream Healthy(std::uint64_t delay = 1) {
  Stream stream{"loads", kLoop};
  for (std::uint64_t pass = kPeriod + delay; pass <= kQuota.events; pass += kPeriod + delay) {
    perf::Sample& sample = stream.samples.emplace_back();
    sample.ip = kSite;
    sample.misc = PERF_RECORD_MISC_EXACT_IP;
    sample.tid = 7;
    sample.time = 1'000'000 + 10 * pass;
    sample.address = 8 * pass;
    sample.interrupt_registers = {.mask = 1U << SiteLoop::kPassRegister, .values = {pass}};
    sample.branches = {{.from = kLoop.end - 2, .to = kLoop.begin}};
    sample.reading.values = {{pass}, {pass * SiteLoop::kInstructions}};
  }
  return stream;
}

Stream Keeping(std::size_t samples, std::uint64_t lost = 0) {
  Stream stream = Healthy(0);
  stream.samples.resize(samples, stream.samples.front());
  stream.lost = lost;
  return stream;
}

// The one finding, which must be a failure.
Finding Failure(const Findings& findings) {
  EXPECT_EQ(findings.size(), 1U);
  EXPECT_FALSE(findings.at(0).unconfirmed);
  return findings.at(0);
}

TEST(PebsOracles, EveryDelayWithinTheBoundPasses) {
  for (std::uint64_t delay = 0; delay <= 16; ++delay) {
    EXPECT_TRUE(JudgeCount(Healthy(delay), kQuota, Delay()).empty()) << delay;
    EXPECT_TRUE(JudgeNoGap(Healthy(delay), kPeriod, Delay()).empty()) << delay;
    EXPECT_EQ(JudgeExactSpacing(Healthy(delay), kPeriod).empty(), delay == 0);
  }
}

TEST(PebsOracles, ALongerDelayIsUnconfirmedAndATenthMissingFails) {
  EXPECT_TRUE(JudgeCount(Healthy(25), kQuota, Delay()).at(0).unconfirmed);
  EXPECT_EQ(Failure(JudgeCount(Keeping(180), kQuota, Delay())).observed, "180");
  EXPECT_EQ(Failure(JudgeCount(Keeping(0), kQuota, Delay())).observed, "0");
}

TEST(PebsOracles, ContextSwitchesExcuseOnlyAFewSamples) {
  const auto judge = [](std::size_t kept, std::uint64_t restarts) {
    Stream stream = Keeping(kept);
    stream.restarts = restarts;
    return JudgeCount(stream, kQuota, Delay(), {.bound = 0.05, .gross = 0.5, .provisional = true});
  };
  EXPECT_FALSE(judge(190, 0).empty());
  EXPECT_TRUE(judge(190, 4).empty());
  EXPECT_FALSE(judge(180, 0).at(0).unconfirmed);
  EXPECT_TRUE(judge(180, 1000).at(0).unconfirmed);
  EXPECT_FALSE(judge(50, 1000).at(0).unconfirmed);
}

TEST(PebsOracles, MoreSamplesThanPeriodsFail) {
  EXPECT_TRUE(JudgeCount(Keeping(201), kQuota, Delay()).empty());
  EXPECT_EQ(Failure(JudgeCount(Keeping(202), kQuota, Delay())).observed, "202");
}

TEST(PebsOracles, LostSamplesCountOnlyWhereRecordsCanCollide) {
  Quota shared = kQuota;
  shared.rival_records = 201;
  EXPECT_TRUE(JudgeCount(Keeping(120, 80), shared, Delay()).empty());
  EXPECT_TRUE(JudgeCount(Keeping(200, 30), shared, Delay()).empty()) << "charged for a rival's";
  EXPECT_EQ(Failure(JudgeCount(Keeping(120, 40), shared, Delay())).layer, Layer::kSilicon);
  EXPECT_EQ(Failure(JudgeCount(Keeping(0, 500), shared, Delay())).what, "lost samples of loads");
  EXPECT_EQ(Failure(JudgeCount(Keeping(199, 1), kQuota, Delay())).layer, Layer::kKernel);
}

TEST(PebsOracles, OneMissingOrDoubledRecordIsLocated) {
  Stream stream = Healthy();
  stream.samples.erase(stream.samples.begin() + 50);
  const Finding gap = Failure(JudgeNoGap(stream, kPeriod, Delay()));
  EXPECT_EQ(gap.observed, "1008");
  EXPECT_EQ(gap.detail, "at spacing 50; 1 of 198 are off");

  stream = Healthy();
  stream.samples.push_back(stream.samples.back());
  EXPECT_EQ(Failure(JudgeNoGap(stream, kPeriod, Delay())).observed, "0");
}

TEST(PebsOracles, AGapIsExcusedOnlyWhereTheThreadResumed) {
  Stream stream = Healthy();
  for (std::size_t i = 0; i < stream.samples.size(); ++i) stream.samples[i].sequence = i;
  stream.samples.erase(stream.samples.begin() + 50);
  perf::Switch& resumption = stream.switches.emplace_back();
  resumption.sequence = 50;
  EXPECT_TRUE(JudgeNoGap(stream, kPeriod, Delay()).empty());
  resumption.misc = PERF_RECORD_MISC_SWITCH_OUT;
  EXPECT_EQ(Failure(JudgeNoGap(stream, kPeriod, Delay())).observed, "1008");
}

TEST(PebsOracles, ASampleThatSkidsIntoTheKernelIsNoGapAndNoWrongSite) {
  Stream stream = Healthy();
  stream.samples[50] = {.ip = kKernel};
  EXPECT_TRUE(JudgeNoGap(stream, kPeriod, Delay()).empty());
  EXPECT_TRUE(JudgeSite(stream, kSite, Strays()).empty());
  EXPECT_TRUE(JudgeCount(stream, kQuota, Delay()).empty());
}

TEST(PebsOracles, ASkidCountsWhenTheKernelWithholdsItsAddress) {
  const auto judge = [](std::uint16_t mode) {
    Stream stream = Healthy();
    for (std::size_t i = 20; i < 200; i += 20) stream.samples[i] = {{.misc = mode}};
    return JudgeCount(stream, kQuota, Delay());
  };
  EXPECT_TRUE(judge(PERF_RECORD_MISC_KERNEL).empty());
  EXPECT_FALSE(judge(PERF_RECORD_MISC_USER).empty());
}

TEST(PebsOracles, OneWrongSiteOrManyStraysFail) {
  Stream stream = Healthy();
  stream.samples[9].ip += 3;
  const Finding wrong = Failure(JudgeSite(stream, kSite, Strays()));
  EXPECT_EQ(wrong.observed, "loop+0xb");
  EXPECT_EQ(wrong.detail, "in 1 of 200 samples");

  stream = Healthy();
  for (std::size_t i = 0; i < 20; ++i) stream.samples[i].ip = kKernel;
  EXPECT_EQ(Failure(JudgeSite(stream, kSite, Strays())).observed, "20");
}

TEST(PebsOracles, NoSamplesPassNothing) {
  const Stream none = Keeping(0);
  EXPECT_EQ(Failure(JudgeSite(none, kSite, Strays())).observed, "none");
  EXPECT_EQ(Failure(JudgeExactFlag(none, true)).observed, "none");
  EXPECT_EQ(Failure(JudgeNoGap(none, kPeriod, Delay())).observed, "none");
  EXPECT_EQ(Failure(JudgeExactSpacing(none, kPeriod)).observed, "none");
  EXPECT_EQ(Failure(JudgeThread(none, 7)).observed, "none");
  EXPECT_EQ(Failure(JudgeSnapshots(none, {})).observed, "none");
  EXPECT_EQ(Failure(JudgeTimes(none, {}, {})).observed, "none");
}

TEST(PebsOracles, EachFieldOfOneSampleIsJudged) {
  const auto address_of = [](std::uint64_t pass) { return 8 * pass; };
  const Tolerance snapshot_error = Shipped("pebs.snapshot_error");
  Stream stream = Healthy();
  EXPECT_TRUE(JudgeDataAddresses(stream, address_of).empty());
  EXPECT_TRUE(JudgeExactFlag(stream, true).empty());
  EXPECT_TRUE(JudgeThread(stream, 7).empty());
  EXPECT_TRUE(JudgeBranches(stream, kOtherLoop, {.bound = 0.5}).empty());
  EXPECT_TRUE(JudgeSnapshots(stream, snapshot_error).empty());

  perf::Sample& sample = stream.samples[0];
  sample.address += 8;
  sample.misc = 0;
  sample.tid = 8;
  sample.branches[0].from = kOtherLoop.begin;
  sample.reading = stream.samples[1].reading;
  EXPECT_EQ(Failure(JudgeDataAddresses(stream, address_of)).observed, "0xfc8");
  EXPECT_EQ(Failure(JudgeExactFlag(stream, true)).observed, "clear");
  EXPECT_EQ(Failure(JudgeThread(stream, 7)).observed, "8");
  EXPECT_EQ(Failure(JudgeBranches(stream, kOtherLoop, {.bound = 0.5})).observed,
            "in the other loop");
  EXPECT_EQ(Failure(JudgeSnapshots(stream, snapshot_error)).observed, "0");
}

TEST(PebsOracles, AFewEmptyBranchStacksPassAndAllEmptyFail) {
  Stream stream = Healthy();
  for (std::size_t i = 0; i < 60; ++i) stream.samples[i].branches.clear();
  EXPECT_TRUE(JudgeBranches(stream, kOtherLoop, {.bound = 0.5}).empty());
  for (perf::Sample& sample : stream.samples) sample.branches.clear();
  EXPECT_EQ(Failure(JudgeBranches(stream, kOtherLoop, {.bound = 0.5})).observed, "so for 0 of 200");
}

TEST(PebsOracles, UserRegistersOfTheDrainFail) {
  Stream stream = Keeping(2);
  perf::RegisterSet planted{.mask = SiteLoop::kPlanted};
  for (std::uint64_t left = planted.mask; left != 0; left &= left - 1) {
    planted.values.push_back(SiteLoop::PlantedValue(std::countr_zero(left)));
  }
  for (perf::Sample& sample : stream.samples) sample.user_registers = planted;
  const auto judge = [&] {
    return JudgeRegisters(stream, &perf::Sample::user_registers, planted.mask, Layer::kKernel);
  };
  EXPECT_TRUE(judge().empty());
  stream.samples[1].user_registers.values[1] = stream.samples[1].user_registers.values[9] = 0;
  EXPECT_EQ(Failure(judge()).detail, "RBP in 1 of 2 samples; wrong in all: RBP, R15");
}

TEST(PebsOracles, TimesOffsetFromTheClockOrAllAtTheDrainFail) {
  const Tolerance error = Shipped("pebs.time_error");
  Stream stream = Healthy();
  const Interval run{1'000'000, stream.samples.back().time};
  EXPECT_TRUE(JudgeTimes(stream, {run}, error).empty());
  EXPECT_EQ(Failure(JudgeTimes(stream, {{0, run.end - 500'000}}, error)).observed,
            "500000 ns later");
  for (perf::Sample& sample : stream.samples) sample.time = run.end;
  EXPECT_EQ(Failure(JudgeTimes(stream, {run}, error)).what, "order of the times of loads");
}

TEST(PebsOracles, ABatchIsNeitherShortNorLongNorAbsent) {
  EXPECT_TRUE(JudgeBatch("batch", 337, {333, 341}).empty());
  EXPECT_EQ(Failure(JudgeBatch("batch", 168, {333, 341})).expected, "333 to 341");
  EXPECT_EQ(Failure(JudgeBatch("batch", 342, {333, 341})).observed, "342");
  EXPECT_EQ(Failure(JudgeBatch("batch", 0, {333, 341})).detail,
            "the buffer filled, and no interrupt came");
}

TEST(PebsOracles, ALiveCountMayLagOnlyByItsRecordsDelays) {
  const auto judge = [](const std::vector<TwinCounts>& reads) {
    return JudgeLiveCounts(reads, 4001, Delay());
  };
  EXPECT_TRUE(judge({{1200, 1200}, {4796, 4800}, {8392, 8400}, {8392, 8400}}).empty());
  EXPECT_EQ(Failure(judge({{0, 1200}})).detail, "read 1 of 1 repeats the count before it");
  EXPECT_EQ(Failure(judge({{1200, 1200}, {800, 4800}})).detail,
            "read 2 of 2 is below the count before it");
  // The values of the report that led to Linux commit d31fc13fdcb2.
  EXPECT_EQ(Failure(judge({{0x122c0, 0x122c0}, {0x1000000001c54, 0x1a2f4}})).detail,
            "read 2 of 2 is off by the counter's range");
  EXPECT_EQ(Failure(judge({{1180, 1200}, {2000, 2400}})).observed, "2000");
}

TEST(PebsOracles, PmiColumnsSkipOfflineCpus) {
  const std::string text =
      "           CPU0       CPU2       CPU20\n"
      "NMI:          1          2          3   Non-maskable interrupts\n"
      " PMI:         4          5          6   Performance monitoring interrupts\n";
  EXPECT_EQ(ParsePmiCount(text, 2), 5U);
  EXPECT_EQ(ParsePmiCount(text, 20), 6U);
  EXPECT_EQ(ParsePmiCount(text, 1), std::nullopt);
  EXPECT_EQ(ParsePmiCount("CPU0\nNMI: 1\n", 0), std::nullopt);
  EXPECT_EQ(ParsePmiCount("", 0), std::nullopt);
}

// Its workload is unknown, so the quota is the one that its own samples and losses imply.
TEST(PebsCorpus, AGroupWithCollisionsPassesOnlyAsFormat2) {
  const auto data = perf::ReadCorpusRecording("quipper.lost_samples-4.4.data");
  if (!data) GTEST_SKIP() << "no corpus";
  std::uint64_t samples = 0, lost = 0;
  for (const perf::PerfData::Event& event : data->events) {
    for (const std::uint64_t id : event.ids) {
      const Stream stream = StreamOf("real", {0, 1ULL << 63}, data->records, id);
      samples += stream.samples.size();
      lost += stream.lost;
      if (stream.samples.empty()) continue;
      EXPECT_TRUE(JudgeExactFlag(stream, true).empty());
      EXPECT_TRUE(JudgeTimeOrder(stream).empty());
      const std::uint64_t period = event.attr.sample_period;
      Quota quota{(stream.samples.size() + stream.lost) * period, period};
      EXPECT_EQ(JudgeCount(stream, quota, Delay()).empty(), stream.lost == 0);
      quota.rival_records = data->records.samples.size() - stream.samples.size();
      EXPECT_TRUE(JudgeCount(stream, quota, Delay()).empty());
    }
  }
  EXPECT_EQ(samples, 191U);
  EXPECT_EQ(lost, 2U);
}

// The code around one of its two user samples stands in for the loop.
TEST(PebsCorpus, AUserOnlyEventThatSkidsIntoTheKernelPasses) {
  const auto data = perf::ReadCorpusRecording("linux-perf-data.sleep.data");
  if (!data) GTEST_SKIP() << "no corpus";
  const std::vector<perf::Sample>& samples = data->records.samples;
  const auto in_kernel = [](const perf::Sample& sample) {
    return perf::IsKernelAddress(sample.ip);
  };
  ASSERT_EQ(std::count_if(samples.begin(), samples.end(), in_kernel), 5);
  const std::uint64_t site = std::find_if_not(samples.begin(), samples.end(), in_kernel)->ip;
  const Stream stream = StreamOf("real", {site - 8, site + 8}, data->records, std::nullopt);
  EXPECT_TRUE(JudgeSite(stream, site, Strays()).empty());
  EXPECT_TRUE(JudgeExactFlag(stream, true).empty());
  EXPECT_TRUE(JudgeTimeOrder(stream).empty());
}

}  // namespace
}  // namespace pmuvet::pebs
