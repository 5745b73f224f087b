#include "suites/common/test_machine.h"

namespace pmuvet {
namespace {

using enum Layer;

TestMachine Server() { return TestMachine("sapphire-rapids"); }
TestMachine Hybrid() { return TestMachine("alder-lake"); }  // CPUs 2 and 3 are E-cores

TEST(PtStatic, FlippedCapability) {
  const Finding finding =
      Server().ExpectCatches("pt.caps.match_model", "pt.mtc_periods"_field, 0x49);
  EXPECT_EQ(finding.expected, "0x249");
  EXPECT_EQ(finding.observed, "0x49");
  // The fields behind a clear flag are not findings of their own.
  Server().ExpectCatches("pt.caps.match_model", "pt.present"_field, 0);
}

TEST(PtStatic, OneCpuDiffers) {
  Server().ExpectCatches("pt.cpus.agree", "pt.ptwrite"_field, 0, {1});
}

TEST(PtStatic, LeafIsIncomplete) {
  Server().ExpectCatches("pt.leaf.complete", "pt.max_subleaf"_field, 0);
  Server().ExpectCatches("pt.leaf.complete", "cpu.max_leaf"_field, 0xd);
}

TEST(PtStatic, BlankSubleafFailsLiveAndBlocksInADump) {
  const auto blank = [](TestMachine& machine) {
    for (Cpu& cpu : machine.snapshot.cpus) cpu.cpuid[{0x14, 1}] = {};
  };
  TestMachine machine = Server();
  machine.ExpectCatches("pt.leaf.complete", "pt.subleaf_1", kSilicon, blank);
  blank(machine);
  machine.ExpectOutcome("pt.caps.match_model", Outcome::kFail);
  for (Cpu& cpu : machine.snapshot.cpus) cpu.origin = Origin::kAida;
  machine.ExpectOutcome("pt.caps.match_model", Outcome::kBlocked);
  machine.ExpectOutcome("pt.leaf.complete", Outcome::kBlocked);
}

TEST(PtStatic, UnknownBitsAreNotedAndPass) {
  TestMachine machine = Server();
  EXPECT_EQ(machine.Judge("pt.leaf.complete").reason, "");
  machine.snapshot.cpus.back().cpuid[{0x14, 0}][kEbx] |= 0x1000;
  machine.snapshot.cpus.back().cpuid[{0x14, 1}][kEdx] |= 0x3;
  const Result result = machine.Judge("pt.leaf.complete");
  EXPECT_EQ(result.outcome, Outcome::kPass);
  EXPECT_EQ(result.measurements.at("unknown_bits"),
            "CPUID 0x14.0 EBX 0x1000, CPUID 0x14.1 EDX 0x3");
  EXPECT_TRUE(result.reason.ends_with(result.measurements.at("unknown_bits"))) << result.reason;
}

TEST(PtStatic, NoTopa) { Server().ExpectCatches("pt.output.topa", "pt.topa_output"_field, 0); }

TEST(PtStatic, MtcAndItsPeriodsDisagree) {
  Server().ExpectCatches("pt.mtc.has_periods", "pt.mtc_periods"_field, 0);
  Server().ExpectCatches("pt.mtc.has_periods", "pt.mtc"_field, 0);
}

TEST(PtStatic, MtcWithoutAClock) {
  Server().ExpectCatches("pt.mtc.has_clock", "cpu.tsc_numerator"_field, 0);
  Server().ExpectCatches("pt.mtc.has_clock", "cpu.tsc_denominator"_field, 0);
}

TEST(PtStatic, DefaultPeriodIsIllegal) {
  Server().ExpectCatches("pt.psb.default_is_legal", "pt.psb_periods"_field, 0x3e);
  Server().ExpectCatches("pt.psb.default_is_legal", "pt.cycle_thresholds"_field, 0x3e);
}

TEST(PtStatic, RangesAndFilteringDisagree) {
  Server().ExpectCatches("pt.ranges.match_filtering", "pt.num_address_ranges"_field, 0);
  Server().ExpectCatches("pt.ranges.match_filtering", "pt.num_address_ranges"_field, 5);
  Server().ExpectCatches("pt.ranges.match_filtering", "pt.ip_filtering"_field, 0);
}

TEST(PtStatic, ECoreLacksWhatCpu0Has) {
  Hybrid().ExpectCatches("pt.cores.cover_boot_cpu", "pt.ptwrite"_field, 0, {2, 3});
}

TEST(PtStatic, NoDriver) {
  const auto unbind = [](TestMachine& faulty) { faulty.system().pmus.erase("intel_pt"); };
  TestMachine machine = Server();
  machine.ExpectCatches("pt.driver.bound", "pt.pmu", kKernel, unbind);
  machine.log().emplace_back("pt: PT is enabled at boot time, doing nothing");
  machine.ExpectCatches("pt.driver.bound", "pt.pmu", kFirmware, unbind);
}

TEST(PtStatic, SysfsCapabilityDiffers) {
  TestMachine machine = Hybrid();
  machine.pmu("intel_pt")["caps/payloads_lip"] = std::string("1");  // read on an E-core
  machine.pmu("intel_pt").erase("caps/tnt_disable");                // an older kernel
  machine.ExpectCatches("pt.sysfs.caps", "pt.mtc_periods", kKernel, [](TestMachine& faulty) {
    faulty.pmu("intel_pt")["caps/mtc_periods"] = std::string("49");
  });
}

TEST(PtStatic, FormatIsMisplaced) {
  Server().ExpectCatchesFile("pt.sysfs.formats", "intel_pt", "format/psb_period", "config:23-26");
}

TEST(PtStatic, TooManyAddressFilters) {
  Server().ExpectCatchesFile("pt.sysfs.address_filters", "intel_pt", "nr_addr_filters", "4");
}

TEST(PtStatic, ClockRatioDiffers) {
  Server().ExpectCatchesFile("pt.sysfs.clock_ratios", "intel_pt", "tsc_art_ratio", "2:100");
  Server().ExpectCatchesFile("pt.sysfs.clock_ratios", "intel_pt", "max_nonturbo_ratio", "0");
}

}  // namespace
}  // namespace pmuvet
