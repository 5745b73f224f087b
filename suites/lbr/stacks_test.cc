#include "suites/lbr/stacks.h"

#include <gmock/gmock.h>

#include "fixtures/check/test_judge.h"

namespace pmuvet::lbr {
namespace {

using branches::Kind;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::uint64_t kInKernel = 0xffff'ffff'8100'0000;
constexpr Edge kEdges[] = {{0x110, 0x120, Kind::kConditional}, {0x120, 0x130, Kind::kJump},
                           {0x130, 0x135, Kind::kCallToNext},  {0x140, 0x180, Kind::kIndirectCall},
                           {0x180, 0x143, Kind::kReturn},      {0x150, 0x100, Kind::kConditional}};
const Workload kLoop{"loop", nullptr, {0x100, 0x200}, kEdges};
const Capabilities kSkylake{.depth = 32};
const Capabilities kGoldenCove{.map = FilterMap::kArch, .depth = 32, .records_types = true};

// What healthy hardware gives for kLoop under `filter`, at each phase of the loop.
Samples Healthy(Filter filter = kAny) {
  Samples samples(2 * std::size(kEdges));
  for (std::size_t phase = 0; phase < samples.size(); ++phase) {
    samples[phase].ip = 0x100;
    for (std::size_t step = phase + 1000; samples[phase].branches.size() < 32; --step) {
      const Edge& edge = kEdges[step % std::size(kEdges)];
      if (PresenceOf(edge.kind, filter) != Presence::kRequired) continue;
      samples[phase].branches.push_back({.from = edge.from, .to = edge.to, .predicted = true});
    }
  }
  return samples;
}

template <typename Edit>
Samples Edited(Samples samples, Edit edit) {
  for (perf::Sample& sample : samples) std::ranges::for_each(sample.branches, edit);
  return samples;
}

Samples CutTo(Samples samples, std::size_t records) {
  for (perf::Sample& sample : samples) sample.branches.resize(records);
  return samples;
}

Samples With(const Branch& record) {
  Samples samples = Healthy();
  samples[3].branches[5] = record;
  return samples;
}

std::vector<std::string> Said(const Findings& findings) {
  std::vector<std::string> sentences;
  for (const Finding& finding : findings) {
    sentences.push_back(finding.what + ": " + finding.expected + ", not " + finding.observed);
  }
  return sentences;
}

TEST(LbrStacks, WrongEdges) {
  const auto said = [](const Samples& samples, Filter filter) {
    return Said(WrongEdges({samples, filter}, kLoop, kSkylake));
  };
  EXPECT_THAT(said(With({0x130, 0x135}), kAny), ElementsAre());
  EXPECT_THAT(said(With({kInKernel, 0x111}), kAny), ElementsAre());
  EXPECT_THAT(said(Healthy(kCond | kIndCall), kCond | kIndCall), ElementsAre());
  EXPECT_THAT(said(With({0x180, 0x144}), kAny),
              ElementsAre("target of the return: loop+0x43, not loop+0x44"));
  EXPECT_THAT(said(With({0x105, 0x107}), kAny), ElementsAre(HasSubstr("untaken")));
  EXPECT_THAT(said(Healthy(kCond), kCond | kIndCall),
              ElementsAre("indirect call under ind_call,cond: recorded, not 0 in 12 stacks"));
  EXPECT_THAT(said(Healthy(kAnyReturn | kIndCall), kIndCall),
              ElementsAre(HasSubstr("return under ind_call: left out")));
  EXPECT_THAT(said(CutTo(Healthy(), 0), kAny), ElementsAre(HasSubstr("branch records: some")));
}

TEST(LbrStacks, PaddingIsNoRecord) {
  Stacks stacks{CutTo(CutTo(Healthy(), 16), 32)};
  EXPECT_EQ(stacks.Longest(), 32);
  EXPECT_EQ(stacks.Fullest(), 16);
  EXPECT_EQ(stacks.MeanSize(), 16);
  stacks.samples[7] = Healthy()[7];
  EXPECT_EQ(stacks.Fullest(), 32);
}

TEST(LbrStacks, OnlyTheNewestRecordMayBeDoubled) {
  Stacks stacks{Healthy()};
  std::vector<Branch>& stack = stacks.samples[0].branches;
  stack.insert(stack.begin(), stack[0]);
  stack.insert(stack.begin() + 4, {kInKernel, 0x111});
  EXPECT_EQ(CountLinks(stacks, kLoop).doubled_newest, 1);
  EXPECT_EQ(CountLinks(stacks, kLoop).broken.size(), 0);
  stack.insert(stack.begin() + 9, stack[9]);
  EXPECT_EQ(CountLinks(stacks, kLoop).broken.size(), 1);
  for (perf::Sample& sample : stacks.samples) std::ranges::reverse(sample.branches);
  EXPECT_EQ(CountLinks(stacks, kLoop).broken.size(), CountLinks(stacks, kLoop).total);
}

TEST(LbrStacks, AShareOfNothingIsNotRare) {
  EXPECT_FALSE(IsRare({.bound = 0.1}).Compare(Share(0, 10)).has_value());
  EXPECT_TRUE(IsRare({.bound = 0.1}).Compare(Share(0, 0)).has_value());
}

TEST(LbrStacks, AHiddenSourceIsNoLeak) {
  EXPECT_THAT(Stacks{With({UINT64_MAX, 0x111})}, NoRecord(LeavesKernel));
  EXPECT_EQ(
      NoRecord(LeavesKernel).Compare(Stacks{With({kInKernel, 0x111})}).value_or(Finding{}).observed,
      "1 of 384 in 12 stacks");
}

TEST(LbrStacks, OnlyUserModeSamplesCanBeOverwritten) {
  EXPECT_EQ(Stacks{Healthy()}.OverwrittenShare(), 0);
  Stacks stacks{Edited(Healthy(), [](Branch& record) { record = {kInKernel, kInKernel}; })};
  EXPECT_EQ(stacks.OverwrittenShare(), 1);
  for (perf::Sample& sample : stacks.samples) sample.ip = kInKernel;
  EXPECT_EQ(stacks.OverwrittenShare(), 0);
}

TEST(LbrStacks, CallsShown) {
  const branches::CallChain chain{nullptr, {0x300, 0x310}, kEdges};
  const auto shown = [&](const std::vector<int>& calls, std::uint64_t ip = 0x300) {
    perf::Sample sample;
    sample.ip = ip;
    for (const int call : calls) sample.branches.push_back({kEdges[call].from, kEdges[call].to});
    return CallsShown({{sample}}, chain, 3);
  };
  EXPECT_THAT(shown({0, 1, 2}), ElementsAre(3));
  EXPECT_THAT(shown({0, 1, 2, 5}), ElementsAre(3));
  EXPECT_THAT(shown({}), ElementsAre(0));
  EXPECT_THAT(shown({0, 5, 1, 2}), ElementsAre(1));
  EXPECT_THAT(shown({0, 1, 2}, 0x100), ElementsAre());
}

Findings WrongTypes(const Samples& samples, Filter filter) {
  static Stacks stacks;
  stacks = {samples, filter};
  return JudgeBody([](Context&) { ExpectTypes(stacks, kLoop, kGoldenCove); }).findings;
}

TEST(LbrStacks, OnlyUnaskedTypesMayBeUnknown) {
  const Samples typed = Edited(Healthy(), [](Branch& record) {
    record.type = TypeOf(std::ranges::find(kEdges, record.from, &Edge::from)->kind);
  });
  EXPECT_THAT(WrongTypes(typed, kAny | kSaveType), ElementsAre());
  EXPECT_THAT(WrongTypes(typed, kAny), ElementsAre());
  EXPECT_THAT(WrongTypes(Healthy(), kAny), ElementsAre());
  EXPECT_EQ(WrongTypes(Healthy(), kAny | kSaveType).size(), 5);
  const Findings raw = WrongTypes(With({.from = 0x180, .to = 0x143, .type = 5}), kAny);
  ASSERT_THAT(Said(raw), ElementsAre("type of the return: RET or UNKNOWN, not IND_CALL"));
  EXPECT_EQ(raw[0].layer, Layer::kKernel);
}

TEST(LbrStacks, ZeroAndSaturatedCyclesAreLeftOut) {
  unsigned seen = 0;
  const Stacks stacks{Edited(Healthy(), [&](Branch& record) {
    if (record.from == kEdges[0].from) record.cycles = ++seen % 8 == 0 ? 96 : seen % 2 * 0xffff;
  })};
  EXPECT_EQ(stacks.MedianCycles(kEdges[0]), 96);
  EXPECT_EQ(stacks.MedianCycles(kEdges[1]), 0);
}

}  // namespace
}  // namespace pmuvet::lbr
