#include "suites/lbr/oracles.h"

#include <gmock/gmock.h>

namespace pmuvet::lbr {
namespace {

using perf::Branch;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using tours::Edge;
using tours::Kind;

constexpr std::uint64_t kInKernel = 0xffff'ffff'8100'0000;
constexpr Edge kEdges[] = {{0x110, 0x120, Kind::kConditional}, {0x120, 0x130, Kind::kJump},
                           {0x130, 0x135, Kind::kCallToNext},  {0x140, 0x180, Kind::kIndirectCall},
                           {0x180, 0x143, Kind::kReturn},      {0x150, 0x100, Kind::kConditional}};
const tours::Tour kTour{"tour", nullptr, {0x100, 0x200}, kEdges};
const Capabilities kSkylake{.depth = 32, .records_mispredicts = true, .records_cycles = true};
const Capabilities kGoldenCove{.map = FilterMap::kArch, .depth = 32, .records_types = true};
const Tolerance kTenth{.bound = 0.1};

// What healthy hardware gives for kTour under `filter`, at each phase of the loop.
Samples Stacks(Filter filter = kAny) {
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
  Samples samples = Stacks();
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

TEST(LbrOracles, WrongEdges) {
  const auto said = [](const Samples& samples, Filter filter) {
    return Said(JudgeEdges(samples, kTour, filter, kSkylake));
  };
  EXPECT_THAT(said(With({0x130, 0x135}), kAny), IsEmpty());
  EXPECT_THAT(said(With({kInKernel, 0x111}), kAny), IsEmpty());
  EXPECT_THAT(said(Stacks(kCond | kIndCall), kCond | kIndCall), IsEmpty());
  EXPECT_THAT(said(With({0x180, 0x144}), kAny),
              ElementsAre("target of the return: tour+0x43, not tour+0x44"));
  EXPECT_THAT(said(With({0x105, 0x107}), kAny), ElementsAre(HasSubstr("untaken")));
  EXPECT_THAT(said(Stacks(kCond), kCond | kIndCall),
              ElementsAre("indirect call under ind_call,cond: recorded, not 0 in 12 stacks"));
  EXPECT_THAT(said(Stacks(kAnyReturn | kIndCall), kIndCall),
              ElementsAre(HasSubstr("return under ind_call: left out")));
  EXPECT_THAT(said(CutTo(Stacks(), 0), kAny), ElementsAre(HasSubstr("branch records: some")));
}

TEST(LbrOracles, WrongDepth) {
  Samples one_full = CutTo(Stacks(), 3);
  one_full[7] = Stacks()[7];
  EXPECT_THAT(JudgeDepth(one_full, 32), IsEmpty());
  EXPECT_THAT(Said(JudgeDepth(CutTo(CutTo(Stacks(), 16), 32), 32)),
              ElementsAre("records in the fullest stack: 32, not 16"));
  EXPECT_THAT(Said(JudgeDepth(Stacks(), 16)),
              ElementsAre("records in the longest stack: 16, not 32"));
}

TEST(LbrOracles, OnlyTheNewestRecordMayBeDoubled) {
  Samples samples = Stacks();
  std::vector<Branch>& stack = samples[0].branches;
  stack.insert(stack.begin(), stack[0]);
  stack.insert(stack.begin() + 4, {kInKernel, 0x111});
  EXPECT_EQ(CountLinks(samples, kTour).doubled_newest, 1);
  EXPECT_THAT(JudgeLinks(CountLinks(samples, kTour), kTour, {}), IsEmpty());
  stack.insert(stack.begin() + 9, stack[9]);
  EXPECT_EQ(CountLinks(samples, kTour).broken, 1);
  for (perf::Sample& sample : samples) std::ranges::reverse(sample.branches);
  EXPECT_THAT(Said(JudgeLinks(CountLinks(samples, kTour), kTour, kTenth)),
              ElementsAre(HasSubstr("out of order")));
  EXPECT_EQ(JudgeLinks({}, kTour, kTenth).size(), 1);
}

TEST(LbrOracles, CrowdedStacksFailOnlyWhereTheHardwareFiltersExactly) {
  const Samples crowded = CutTo(Stacks(kAnyReturn), 20);
  EXPECT_THAT(JudgeCrowding(Stacks(kAnyReturn), kTour, kAnyReturn, kSkylake), IsEmpty());
  EXPECT_EQ(JudgeCrowding(crowded, kTour, kAnyReturn, kSkylake).size(), 1);
  EXPECT_THAT(JudgeCrowding(crowded, kTour, kAnyReturn, {FilterMap::kNhm, 32}), IsEmpty());
  EXPECT_EQ(NameIntruders(12, {{Kind::kJump, 11}, {Kind::kConditional, 2}}), "conditional branch");
}

TEST(LbrOracles, KernelAddresses) {
  EXPECT_THAT(JudgeNoKernelAddresses(With({~std::uint64_t{0}, 0x111})), IsEmpty());
  EXPECT_THAT(Said(JudgeNoKernelAddresses(With({kInKernel, 0x111}))),
              ElementsAre("kernel sources in user-only stacks: 0, not 1 in 12 stacks"));
  EXPECT_THAT(Said(JudgeNoKernelAddresses(With({0x111, kInKernel}))),
              ElementsAre(HasSubstr("kernel targets")));
}

TEST(LbrOracles, WrongLevels) {
  const Samples kernel = Edited(Stacks(), [](Branch& record) { record = {kInKernel, kInKernel}; });
  EXPECT_THAT(JudgeKernelFilter(kernel, kTenth), IsEmpty());
  EXPECT_THAT(Said(JudgeKernelFilter(Stacks(), kTenth)), ElementsAre(HasSubstr("user targets")));
  EXPECT_THAT(Said(JudgeKernelFilter(CutTo(kernel, 0), kTenth)), ElementsAre(HasSubstr("empty")));
  EXPECT_THAT(JudgeFreeze(Stacks(), kTenth), IsEmpty());
  EXPECT_EQ(JudgeFreeze(kernel, kTenth).size(), 1);
  EXPECT_THAT(JudgeUserFilter(CutTo(Stacks(), 15), 32, {.bound = 0.75}), IsEmpty());
  EXPECT_EQ(JudgeUserFilter(CutTo(Stacks(), 2), 32, {.bound = 0.75}).size(), 1);
}

TEST(LbrOracles, MissingTransitions) {
  constexpr Edge kSystemCall{0x160, 0x162};
  constexpr CodeRange kPage{kInKernel, kInKernel + 0x1000};
  const Samples entry = With({.from = 0x160, .to = kInKernel, .type = PERF_BR_SYSCALL});
  const Samples exit = With({.from = kInKernel, .to = 0x162, .type = PERF_BR_SYSRET});
  EXPECT_THAT(JudgeKernelEntry(entry, kSystemCall), IsEmpty());
  EXPECT_THAT(JudgeKernelExit(exit, kSystemCall), IsEmpty());
  EXPECT_THAT(JudgeVsyscall(entry, kPage), IsEmpty());
  EXPECT_EQ(JudgeKernelEntry(With({0x160, kInKernel}), kSystemCall).size(), 1);
  EXPECT_EQ(JudgeKernelExit(entry, kSystemCall).size(), 1);
  EXPECT_EQ(JudgeVsyscall(exit, kPage).size(), 1);
}

TEST(LbrOracles, WrongCallStacks) {
  const tours::CallChain chain{nullptr, {0x300, 0x310}, kEdges};
  const auto said = [&](const std::vector<int>& calls, std::uint64_t ip = 0x300) {
    Samples samples(5);
    for (perf::Sample& sample : samples) {
      sample.ip = ip;
      for (const int call : calls) sample.branches.push_back({kEdges[call].from, kEdges[call].to});
    }
    samples.emplace_back().ip = kInKernel;
    return Said(JudgeCallStacks(samples, chain, 3, kTenth, "stack", Layer::kKernel));
  };
  EXPECT_THAT(said({0, 1, 2}), IsEmpty());
  EXPECT_THAT(said({0, 1, 2, 5}), IsEmpty());
  EXPECT_THAT(said({}), ElementsAre("stack: the innermost 3 calls, not 0 of them"));
  EXPECT_THAT(said({0, 5, 1, 2}), ElementsAre(HasSubstr("1 of them")));
  EXPECT_EQ(said({0, 1, 2}, 0x100).size(), 1);
}

TEST(LbrOracles, ForeignRecords) {
  const tours::Tour foreign{"foreign", nullptr, {0x900, 0xa00}};
  EXPECT_THAT(JudgeIsolation(Stacks(), foreign), IsEmpty());
  EXPECT_EQ(JudgeIsolation(With({0x910, 0x920}), foreign).size(), 1);
}

TEST(LbrOracles, WrongTypes) {
  const Samples typed = Edited(Stacks(), [](Branch& record) {
    record.type = TypeOf(std::ranges::find(kEdges, record.from, &Edge::from)->kind);
  });
  EXPECT_THAT(JudgeTypes(typed, kTour, kAny | kSaveType, kGoldenCove), IsEmpty());
  EXPECT_THAT(JudgeTypes(Stacks(), kTour, kAny, kGoldenCove), IsEmpty());
  EXPECT_THAT(JudgeTypes(typed, kTour, kAny, kGoldenCove), IsEmpty());
  EXPECT_THAT(JudgeTypes(Stacks(), kTour, kAny, kSkylake), IsEmpty());
  EXPECT_EQ(JudgeTypes(typed, kTour, kAny, kSkylake).size(), 1);
  EXPECT_EQ(JudgeTypes(Stacks(), kTour, kAny | kSaveType, kGoldenCove).size(), 5);
  const Findings raw =
      JudgeTypes(With({.from = 0x180, .to = 0x143, .type = 5}), kTour, kAny, kGoldenCove);
  ASSERT_THAT(Said(raw), ElementsAre("type of the return: RET or UNKNOWN, not IND_CALL"));
  EXPECT_EQ(raw[0].layer, Layer::kKernel);
}

TEST(LbrOracles, WrongMispredicts) {
  int seen = 0;
  const Samples gambling = Edited(Stacks(), [&](Branch& record) {
    record.mispredicted = record.from == kEdges[0].from && ++seen % 2 == 0;
  });
  const Samples always = Edited(Stacks(), [](Branch& record) { record.mispredicted = true; });
  EXPECT_THAT(JudgeMispredicts(gambling, kTour, kTenth, kTenth), IsEmpty());
  EXPECT_THAT(Said(JudgeMispredicts(Stacks(), kTour, kTenth, kTenth)),
              ElementsAre("mispredicts of a random branch: 40% to 60%, not 0%"));
  EXPECT_EQ(JudgeMispredicts(always, kTour, kTenth, kTenth).size(), 2);
  EXPECT_THAT(JudgePredictionFlags(Stacks(), kSkylake), IsEmpty());
  EXPECT_EQ(JudgePredictionFlags(always, kSkylake).size(), 1);
  EXPECT_EQ(JudgePredictionFlags(With({0x110, 0x120}), kSkylake).size(), 1);
}

TEST(LbrOracles, WrongCycles) {
  const auto timed = [](unsigned once, unsigned twice) {
    unsigned seen = 0;
    return Edited(Stacks(), [&](Branch& record) {
      record.cycles = record.from == kEdges[1].from ? twice : once;
      if (once != 0 && ++seen % 3 != 0) record.cycles = seen % 3 == 1 ? 0 : 0xffff;
    });
  };
  const Capabilities haswell{.records_cycles = false};
  EXPECT_THAT(JudgeCycles(timed(96, 190), kTour, kSkylake, kTenth), IsEmpty());
  EXPECT_THAT(JudgeCycles(timed(0, 0), kTour, haswell, kTenth), IsEmpty());
  EXPECT_THAT(Said(JudgeCycles(timed(96, 96), kTour, kSkylake, kTenth)),
              ElementsAre("cycles of a chain twice as long: about 192, not 96"));
  EXPECT_EQ(JudgeCycles(timed(0, 0), kTour, kSkylake, kTenth).size(), 1);
  EXPECT_EQ(JudgeCycles(timed(96, 190), kTour, haswell, kTenth).size(), 1);
}

TEST(LbrOracles, WrongIndexOrFlags) {
  const auto said = [](std::uint64_t index, const Capabilities& lbr) {
    Samples samples = Stacks();
    samples[2].branch_hw_index = index;
    return Said(JudgeIndexAndFlags(samples, lbr));
  };
  EXPECT_THAT(said(31, kSkylake), IsEmpty());
  EXPECT_THAT(said(~std::uint64_t{0}, kGoldenCove), IsEmpty());
  EXPECT_THAT(said(32, kSkylake), ElementsAre("hw_idx: below 32, not 32"));
  EXPECT_THAT(said(5, kGoldenCove), ElementsAre("hw_idx: 0 or -1, not 5"));
  const Branch odd{.from = 1, .aborted = true, .privilege = PERF_BR_PRIV_KERNEL, .reserved = 1};
  EXPECT_EQ(JudgeIndexAndFlags(With(odd), kSkylake).size(), 3);
}

TEST(LbrOracles, WrongLoggedCounts) {
  const auto said = [](std::uint64_t counters) {
    const Samples samples = Edited(Stacks(), [&](Branch& record) { record.counters = counters; });
    return Said(JudgeLoggedCounts(samples, kTour, {{"branches", 1}, {"loads", 3}}, kTenth));
  };
  EXPECT_THAT(said(0b11'01), IsEmpty());
  EXPECT_THAT(said(0b00'01), ElementsAre("loads logged in a record: 3, not 0.00"));
  EXPECT_EQ(said(0b01'11).size(), 2);
  EXPECT_THAT(said(0b01'11'01), ElementsAre(HasSubstr("counts for no event")));
}

}  // namespace
}  // namespace pmuvet::lbr
