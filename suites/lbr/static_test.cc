#include "suites/common/test_machine.h"

namespace pmuvet {
namespace {

using enum Layer;

TestMachine Legacy() { return TestMachine("skylake-server"); }
TestMachine Server() { return TestMachine("sapphire-rapids"); }
TestMachine Hybrid() { return TestMachine("lunar-lake"); }  // CPUs 2 and 3 are E-cores

TEST(LbrStatic, FlippedCapability) {
  Server().ExpectCatches("lbr.caps.match_model", "lbr.call_stack"_field, 0);
  Legacy().ExpectCatches("lbr.caps.match_model", "lbr.architectural"_field, 1);
}

TEST(LbrStatic, AnotherRecordFormat) {
  Legacy().ExpectCatches("lbr.msrs.match_model", "lbr.format"_field, 4);
}

TEST(LbrStatic, OneCpuDiffers) {
  Server().ExpectCatches("lbr.cpus.agree", "lbr.timed"_field, 0, {1});
}

TEST(LbrStatic, CoreTypesDiffer) {
  Hybrid().ExpectCatches("lbr.cores.agree", "lbr.depths"_field, 0x3, {2, 3});
}

TEST(LbrStatic, LeafIsIncomplete) {
  Server().ExpectCatches("lbr.leaf.complete", "lbr.depths"_field, 0);
  Server().ExpectCatches("lbr.leaf.complete", "lbr.depths"_field, 0x8b);
  Server().ExpectCatches("lbr.leaf.complete", "cpu.max_leaf"_field, 0x1b);
}

TEST(LbrStatic, LogsAMissingCounter) {
  Hybrid().ExpectCatches(
      "lbr.logging.counters_exist", "lbr.counters", kSilicon,
      [](TestMachine& faulty) { faulty.Set("perfmon.core_general"_field, 0x3f7); });
}

TEST(LbrStatic, AddressesUnlikePt) {
  Server().ExpectCatches("lbr.addresses.like_pt", "lbr.lip"_field, 1);
}

TEST(LbrStatic, XsaveAreaIsForAnotherDepth) {
  Server().ExpectCatches("lbr.xsave.fits_depth", "lbr.xsave_size", kSilicon,
                         [](TestMachine& faulty) { faulty.Set("lbr.depths"_field, 0x3); });
}

TEST(LbrStatic, DriverDoesWithoutXsaves) {
  // As Linux 7.3.8 begins its line on the Sapphire Rapids rig.
  TestMachine machine = Server();
  machine.log().emplace_back("Performance Events: XSAVE Architectural LBR, PEBS fmt4+-baseline,");
  machine.system().cpuinfo["flags"] += " xsaves";
  machine.ExpectCatches("lbr.xsave.used", "the driver's boot message", kKernel,
                        [](TestMachine& faulty) {
                          faulty.log().back() = "Performance Events: Architectural LBR, PEBS fmt4+";
                        });
}

TEST(LbrStatic, DriverDropsOrHalvesTheStack) {
  for (const TestMachine& machine : {Legacy(), Server()}) {
    machine.ExpectCatches("lbr.driver.bound", "caps/branches", kKernel,
                          [](TestMachine& faulty) { faulty.pmu().erase("caps/branches"); });
    machine.ExpectCatches("lbr.driver.bound", "lbr.depth", kKernel, [](TestMachine& faulty) {
      faulty.pmu()["caps/branches"] = std::string("16");
    });
  }
}

TEST(LbrStatic, OneCpuIsSetToHalfTheDepth) {
  Server().ExpectCatches("lbr.msrs.depth", "lbr.depth", kSilicon,
                         [](TestMachine& faulty) { faulty.snapshot.cpus[1].msrs[0x14cf] = 16; });
}

TEST(LbrStatic, OnlyAnOlderKernelMayLackBranchCounters) {
  for (const auto& [kernel, outcome] :
       {std::pair("5.14.0-427.el9.x86_64", Outcome::kSkip), std::pair("6.7.12", Outcome::kSkip),
        std::pair("6.8.0-rc1", Outcome::kFail), std::pair("6.12.43+deb12", Outcome::kFail),
        std::pair("7.0", Outcome::kFail)}) {
    TestMachine machine = Hybrid();
    machine.system().kernel = kernel;
    machine.pmu("cpu_core").erase("caps/branch_counter_nr");
    machine.ExpectOutcome("lbr.sysfs.counters", outcome);
  }
}

TEST(LbrStatic, SysfsOffersOtherCounters) {
  Hybrid().ExpectCatchesFile("lbr.sysfs.counters", "cpu_core", "caps/branch_counter_nr", "3");
  Server().ExpectCatchesFile("lbr.sysfs.counters", "cpu", "caps/branch_counter_nr", "4");
}

}  // namespace
}  // namespace pmuvet
