#include <gmock/gmock.h>

#include "expectations/loader/keys.h"
#include "fixtures/check/stop.h"
#include "fixtures/perf/testing/perf_data.h"
#include "suites/pt/flow_oracles.h"
#include "suites/pt/time_oracles.h"
#include "suites/pt/tracer.h"

namespace pmuvet::pt {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using enum Packet::Kind;

constexpr std::uint64_t kUser = 0x40'1000, kKernel = 0xffff'ffff'8100'0000;

auto OneAbout(const std::string& what) {
  return ElementsAre(Field(&Finding::what, HasSubstr(what)));
}

Packet At(Packet::Kind kind, std::uint64_t ip) { return {kind, ip, 1}; }

Packets Tips(const std::vector<std::uint64_t>& targets) {
  Packets packets;
  for (const std::uint64_t target : targets) packets.push_back(At(kTip, target));
  return packets;
}

perf::Bytes AfterPsb(const perf::Bytes& rest) {
  perf::Bytes trace;
  for (int i = 0; i < 8; ++i) trace.insert(trace.end(), {0x02, 0x82});
  trace.insert(trace.end(), {0x02, 0x23});
  trace.insert(trace.end(), rest.begin(), rest.end());
  return trace;
}

perf::AuxChunk Chunk(std::uint64_t offset, std::uint64_t size, std::uint64_t flags = 0) {
  return {{}, offset, size, flags};
}

TEST(PtDecode, ExpandsCompressedAddresses) {
  const Packets packets = Usable(
      DecodePackets(AfterPsb({0x6d, 0, 0, 0, 0x81, 0xff, 0xff, 0, 0x2d, 0x34, 0x12}), {}), {});
  ASSERT_EQ(packets.size(), 4U);
  EXPECT_EQ(packets[2].value, kKernel);
  EXPECT_EQ(packets[3].value, kKernel + 0x1234);
  EXPECT_EQ(packets[3].offset, 26U);
}

TEST(PtDecode, ALastPacketMayBeCutShort) {
  EXPECT_FALSE(DecodePackets(AfterPsb({0x6d, 0}), {}).damage);
}

TEST(PtDecode, AnUnknownPacketIsDamageUnlessTheCpuIsNewer) {
  const PacketStream stream = DecodePackets(AfterPsb({0x02, 0xfe, 0, 0}), {});
  EXPECT_THROW(Usable(stream, {}), Fatal);
  EXPECT_THROW(Usable(stream, {.newer_packets = true}), Stop);
}

TEST(PtDecode, AnOverflowDisturbsEvenInsideACyc) {
  const PacketStream stream = DecodePackets(AfterPsb({0x07, 0x02, 0xf3, 0}), {"SKD007"});
  EXPECT_THROW(Usable(stream, {}), Disturbed);
  EXPECT_EQ(Count(Usable(stream, {.overflow = true}), kOverflow), 1U);
}

TEST(PtOracles, VmxOnBroadwellBlocks) {
  EXPECT_NO_THROW(RequireNoVmxGap({Chunk(0, 16, PERF_AUX_FLAG_TRUNCATED)}));
  EXPECT_THROW(RequireNoVmxGap({Chunk(0, 0, PERF_AUX_FLAG_PARTIAL)}), Stop);
}

TEST(PtOracles, AuxRecordsMustCoverTheTrace) {
  const perf::Bytes trace = AfterPsb({0x06, 0});
  const Packets packets = DecodePackets(trace, {}).packets;
  const auto judge = [&](const std::vector<perf::AuxChunk>& chunks) {
    return JudgeFraming(trace, packets, {.aux = chunks, .trace_starts = {perf::Record{}}});
  };
  EXPECT_THAT(judge({Chunk(0, 16), Chunk(16, 4)}), IsEmpty());
  EXPECT_THAT(judge({Chunk(0, 16)}), OneAbout("bytes in AUX records"));
  EXPECT_THAT(judge({Chunk(0, 8), Chunk(16, 4)}), OneAbout("offset"));
}

TEST(PtOracles, EveryLostTargetShows) {
  const std::vector<std::uint64_t> ran = traced::TargetsOf(MakeScript(8));
  EXPECT_THAT(JudgeTargets(ran, Tips(ran)), IsEmpty());
  for (std::ptrdiff_t lost = 0; lost < std::ssize(ran); ++lost) {
    Packets packets = Tips(ran);
    packets.erase(packets.begin() + lost);
    EXPECT_THAT(JudgeTargets(ran, packets), OneAbout("branch target")) << lost;
  }
}

TEST(PtOracles, APartOfATraceMustBeTheRightEndAndLongEnough) {
  const std::vector<std::uint64_t> ran = traced::TargetsOf(MakeScript(32));
  const Packets tail = Tips({ran.begin() + 64, ran.end()});
  EXPECT_THAT(JudgeTargets(ran, tail, Part::kEnd, 64), IsEmpty());
  EXPECT_THAT(JudgeTargets(ran, tail, Part::kEnd, 65), OneAbout("branch targets"));
  EXPECT_THAT(JudgeTargets(ran, tail, Part::kStart, 1), OneAbout("branch target"));
}

TEST(PtOracles, AGapInAFloodNeedsAnOverflow) {
  EXPECT_THAT(JudgeFlood({At(kTip, 1), {kOverflow}, At(kTip, 3)}, {1, 2, 3}, 1), IsEmpty());
  EXPECT_THAT(JudgeFlood(Tips({1, 3}), {1, 2, 3}, 1), OneAbout("without an OVF"));
  EXPECT_THAT(JudgeFlood(Tips({1, 2, 3}), {1, 2, 3}, 2), OneAbout("indirect jumps traced"));
}

TEST(PtOracles, AStrayFupInAPsbNeedsItsErratum) {
  const Packets packets{{kFup, kKernel, 1, true}, At(kEnable, kUser), {kDisable}};
  EXPECT_THAT(JudgePrivilege(packets, false, 1, {"BDM70"}), IsEmpty());
  EXPECT_THAT(JudgePrivilege(packets, false, 1, {}), OneAbout("kernel addresses"));
  EXPECT_THAT(JudgePrivilege(packets, false, 2, {"BDM70"}), OneAbout("returns from the kernel"));
}

TEST(PtOracles, BranchesFollowATraceStopOnlyAfterARestart) {
  const Packets packets{{.kind = kStop, .offset = 20}, {.kind = kTnt, .offset = 40}};
  const std::vector restarted{Chunk(0, 32), Chunk(32, 16)}, unbroken{Chunk(0, 48)};
  EXPECT_THAT(JudgeStop(packets, &restarted), IsEmpty());
  EXPECT_THAT(JudgeStop(packets, &unbroken), OneAbout("after TraceStop"));
}

TEST(PtOracles, AnInterruptsFupIsNotAPtwrites) {
  const Packet ptw{kPtw, 7, 4};
  EXPECT_THAT(JudgePtwrites({{7, 4}}, {ptw, At(kFup, kUser), {kDisable}}), IsEmpty());
  EXPECT_THAT(JudgePtwrites({{7, 4}}, {ptw, At(kFup, kUser)}), OneAbout("PTW"));
  EXPECT_THAT(JudgePtwrites({{7, 4, kUser}}, {ptw}), OneAbout("PTW"));
}

// As before Linux commit 5b590160d2cf.
TEST(PtOracles, AFullBufferReportedAsEmptyIsTheKernelsFault) {
  EXPECT_THAT(JudgeTruncation({Chunk(0, 8192, PERF_AUX_FLAG_TRUNCATED)}, 8192), IsEmpty());
  EXPECT_THAT(JudgeTruncation({Chunk(0, 0, PERF_AUX_FLAG_TRUNCATED)}, 8192),
              ElementsAre(Field(&Finding::layer, Layer::kKernel)));
}

TEST(PtOracles, OnlyOneRegionOutputMayFillWithoutSayingSo) {
  EXPECT_THAT(JudgeTruncation({Chunk(0, 8192)}, 8192, true), IsEmpty());
  EXPECT_THAT(JudgeTruncation({Chunk(0, 8192)}, 8192, false), OneAbout("TRUNCATED"));
  EXPECT_THAT(JudgeTruncation({Chunk(0, 4096)}, 8192, true), OneAbout("TRUNCATED"));
}

TEST(PtOracles, AFullBufferLeavesItsEventEnabled) {
  EXPECT_THAT(JudgeDisabled(0, 1), IsEmpty());
  EXPECT_THAT(JudgeDisabled(900, 1), OneAbout("after its buffer filled"));
}

TEST(PtOracles, TscPacketsHold56BitsAndRunForward) {
  constexpr std::uint64_t kHigh = std::uint64_t{3} << 56;
  const Packet first{kTsc, 20, 0, true};
  EXPECT_THAT(JudgeTsc({first, {kTsc, 30}}, kHigh + 10, kHigh + 40), IsEmpty());
  EXPECT_THAT(JudgeTsc({first, {kTsc, 15}}, 10, 40), OneAbout("TSC packet"));
  EXPECT_THAT(JudgeTsc({{kPsbEnd}}, 10, 40), OneAbout("PSB+"));
}

TEST(PtOracles, MtcsThatSkipEveryOtherPeriodShow) {
  Packets packets;
  for (std::uint8_t count = 0; count < 200; count += 2) packets.push_back({kMtc, count});
  EXPECT_THAT(JudgeMtc(packets, {3, 100, 200}, {.bound = 0.1}), OneAbout("the one before"));
}

TEST(PtOracles, OnlyAnUnforcedCycIsHeldToItsThreshold) {
  const Packet brief{kCyc, 3}, full{kCyc, 16}, tip = At(kTip, kUser);
  EXPECT_THAT(JudgeCycleThreshold({brief, tip, full, tip, brief, {kOverflow}, brief, tip}, 5, {}),
              IsEmpty());
  EXPECT_THAT(JudgeCycleThreshold({full, tip, brief, tip}, 5, {}), OneAbout("under 16 cycles"));
}

TEST(PtOracles, AWrapOfTheCycleCounterIsNotEarly) {
  const Packet wrap{kCyc, 0xfff}, rest{kCyc, 3}, tip = At(kTip, kUser);
  const Packets split{wrap, tip, wrap, rest, tip, wrap, tip};
  EXPECT_THAT(JudgeCycleThreshold(split, 5, {}), IsEmpty());
  EXPECT_THAT(JudgeCycleThreshold(split, 13, {}), IsEmpty());
  EXPECT_THAT(JudgeCycleThreshold(split, 14, {}), OneAbout("under 8192 cycles"));
  EXPECT_THAT(JudgeCycleThreshold({wrap, tip, rest, rest, tip}, 5, {}), OneAbout("under 16"));
}

TEST(PtOracles, ACycIsLateOnlyWhenBranchesProveIt) {
  // Each TNT stands for at least 60 cycles.
  const auto with_cyc_every = [](int tnts) {
    Packets packets;
    for (int i = 0; i < 64; ++i) {
      if (i % tnts == 0) packets.push_back({kCyc, 1});
      packets.push_back({kTnt, 0x3f, 6});
    }
    return packets;
  };
  EXPECT_THAT(JudgeLateCycles(with_cyc_every(1), 0, 10, {}), IsEmpty());
  EXPECT_THAT(JudgeLateCycles(with_cyc_every(5), 9, 10, {}), IsEmpty());
  EXPECT_THAT(JudgeLateCycles(with_cyc_every(5), 5, 10, {.bound = 0.5}), OneAbout("32 or more"));
  EXPECT_THAT(JudgeLateCycles(with_cyc_every(64), 9, 10, {.bound = 0.5}), OneAbout("512 or more"));
  const Packet tnt{kTnt, 0x3f, 6};
  EXPECT_THAT(JudgeLateCycles({tnt, {kDisable}, At(kEnable, kUser), tnt}, 0, 10, {}), IsEmpty());
}

// From a Skylake with mtc_period=3 and psb_period=3, whose TSC ticks 50 times to the crystal's one.
TEST(PtOracles, ALateFirstMtcIsUnconfirmedAtAPeriodThatNoRealTraceHas) {
  const auto judge = [](unsigned period, std::uint64_t first_mtc) {
    return JudgeMtc({{Packet::kTma, 0}, {Packet::kMtc, first_mtc}}, {period, 1, 1}, {});
  };
  EXPECT_THAT(judge(0, 20), IsEmpty());
  EXPECT_TRUE(judge(0, 100).at(0).unconfirmed);
  EXPECT_FALSE(judge(3, 20).at(0).unconfirmed);
}

TEST(PtCorpus, TheDefaultBoundsAcceptEveryStretchOfPsbsInEveryRealTrace) {
  const Tolerance early{.bound = FindKey("pt.psb_gap_error")->fallback->bound};
  const Tolerance late{.bound = FindKey("pt.psb_lateness")->fallback->bound};
  std::size_t judged = 0;
  for (const char* name : {"quipper.intel_pt-4.14.data", "quipper.piped.intel_pt-4.14.data"}) {
    const auto recording = perf::ReadCorpusRecording(name);
    if (!recording) GTEST_SKIP() << "the corpus is absent";
    for (const perf::Bytes& trace : recording->traces) {
      std::vector<std::size_t> psbs;
      for (const Packet& packet : DecodePackets(trace, {"BDM70", "SKD007", "SKL168"}).packets) {
        if (packet.kind == Packet::kPsb) psbs.push_back(packet.offset);
      }
      // They were recorded at period 3. Each is held as late at period 0 as it was there.
      for (std::size_t i = 1; i < psbs.size(); ++i, ++judged) {
        const std::size_t gap = psbs[i] - psbs[i - 1] - PsbBytes(3) + PsbBytes(0);
        EXPECT_THAT(JudgePsbGap(gap, 0, early, late), IsEmpty()) << name << " gap " << i;
      }
    }
  }
  EXPECT_GT(judged, 10U);
}

TEST(PtCorpus, TheOraclesAcceptARealTrace) {
  const auto recording = perf::ReadCorpusRecording("quipper.intel_pt-4.14.data");
  if (!recording) GTEST_SKIP() << "the corpus is absent";
  const perf::Bytes& trace = recording->traces.at(1);
  const Packets packets = Usable(DecodePackets(trace, {"BDM70", "SKD007", "SKL168"}), {});
  const std::vector<perf::AuxChunk> chunks(recording->records.aux.begin() + 1,
                                           recording->records.aux.end());
  EXPECT_THAT(JudgeFraming(trace, packets,
                           {.aux = chunks, .trace_starts = recording->records.trace_starts}),
              IsEmpty());
  EXPECT_THAT(JudgeTsc(packets, 0, std::uint64_t{1} << 55), IsEmpty());
  EXPECT_THAT(JudgeCrystal(packets, 50, {.bound = 1}), IsEmpty());
  EXPECT_THAT(JudgeCrystal(packets, 51, {.bound = 16}), OneAbout("crystal"));
  EXPECT_THAT(JudgeMtc(packets, {3, 2400, 2500}, {.bound = 0.01}), IsEmpty());
  EXPECT_THAT(JudgeMtc(packets, {6, 2400, 2500}, {.bound = 0.01}), OneAbout("their TMA"));
  EXPECT_THAT(JudgePsbGap(PsbGap(trace), 3, {.bound = 0.01}, {.bound = 0.01}), IsEmpty());
  EXPECT_THAT(JudgePsbGap(PsbGap(trace), 4, {.bound = 0.9}, {}), OneAbout("between PSBs"));
  EXPECT_THAT(JudgeAbsent(packets, {kCyc, kPtw, kPower, kCfe, kEvd}), IsEmpty());
}

}  // namespace
}  // namespace pmuvet::pt
