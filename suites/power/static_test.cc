// The static checks, on captures from the rigs and on faults that are planted in them.
#include <gtest/gtest.h>

#include "fixtures/check/test_judge.h"
#include "fixtures/machine/read.h"
#include "suites/power/test_machine.h"

namespace pmuvet::power {
namespace {

constexpr const char* kDriver = "power.driver.matches_model";
constexpr const char* kPvr = "power.identity.pvr_matches_cpuinfo";
constexpr const char* kBasePlatform = "power.identity.base_platform";
constexpr const char* kMode = "power.identity.mode_consistent";
constexpr const char* kFormat = "power.sysfs.format";
constexpr const char* kEvents = "power.sysfs.events";

// A capture that a test may change.
struct Machine {
  explicit Machine(const std::string& rig)
      : snapshot(ReadMachineFile("suites/power/testdata/" + rig + ".json")),
        system(*snapshot.system) {}

  Result Judge(const std::string& id) {
    snapshot.system = system;
    const Match match = BuiltinLibrary().MatchMachine(snapshot);
    return JudgeOne(id, {snapshot, match});
  }

  // "pass", or such as "fail: what what".
  std::string Verdict(const std::string& id) {
    const Result result = Judge(id);
    return Name(result.outcome) + (result.findings.empty() ? "" : ": " + Whats(result.findings));
  }

  void SetPmuFile(const std::string& path, const std::string& text) {
    system.pmus.at("cpu").by_path.insert_or_assign(path, text);
  }
  void RemovePmuFile(const std::string& path) { system.pmus.at("cpu").by_path.erase(path); }

  Snapshot snapshot;
  System system;
};

TEST(PowerStatic, EveryHealthyCapturePasses) {
  for (const char* rig :
       {"power8", "power9", "power10", "power11", "power10-powernv", "power10-compat"}) {
    Machine machine(rig);
    for (const char* id : {kDriver, kPvr, kBasePlatform, kMode, kFormat, kEvents}) {
      EXPECT_EQ(machine.Verdict(id), "pass") << id << " on " << rig;
    }
  }
}

TEST(PowerStatic, TheFallbackDriverFails) {
  const Result result = Machine("power11-linux-6.1").Judge(kDriver);
  EXPECT_EQ(result.outcome, Outcome::kFail);
  ASSERT_EQ(result.findings.size(), 1U);
  EXPECT_EQ(result.findings[0].expected, "Power11");
  EXPECT_EQ(result.findings[0].observed, "ISAv3");
  EXPECT_EQ(result.findings[0].layer, Layer::kKernel);
  EXPECT_TRUE(result.findings[0].source.starts_with("power/power11.yaml:"));
  EXPECT_EQ(DefectOf("Power11", kDriver, result.findings), "power11-fallback-driver");
}

TEST(PowerStatic, AMissingDriverFails) {
  Machine machine("power10");
  machine.system.pmus.erase("cpu");
  EXPECT_EQ(machine.Judge(kDriver).findings.at(0).observed, "no core PMU");
}

TEST(PowerStatic, AnOldKernelNamesItsDriverInItsLogOrByItsFormat) {
  Machine machine("power10");
  machine.RemovePmuFile("caps/pmu_name");
  machine.system.kernel_log =
      std::vector<std::string>{"POWER10 performance monitor hardware support registered"};
  EXPECT_EQ(machine.Verdict(kDriver), "pass");
  machine.system.kernel_log = std::vector<std::string>{};
  EXPECT_EQ(machine.Verdict(kDriver), "skip");
  machine.SetPmuFile("format/event", "config:0-19");
  EXPECT_EQ(machine.Verdict(kDriver), "fail: power.pmu_name");
}

TEST(PowerStatic, AnUnknownProcessorNeedsOnlyADriverOfItsOwn) {
  Machine machine("power11");
  machine.snapshot.cpus.at(0).pvr = 0x00f0'0100U;
  EXPECT_EQ(machine.Verdict(kDriver), "pass");
  EXPECT_EQ(machine.Verdict(kBasePlatform), "blocked");
  machine.SetPmuFile("caps/pmu_name", "ISAv3");
  EXPECT_EQ(machine.Verdict(kDriver), "fail: power.pmu_name");
}

// Lines that real machines printed. Some kernels take the chip type for a part of the revision.
TEST(PowerStatic, RealRevisionLinesPass) {
  const std::map<std::uint32_t, std::string> lines = {
      {0x004b'0201, "2.1 (pvr 004b 0201)"},  {0x004c'0100, "1.0 (pvr 004c 0100)"},
      {0x004d'0200, "2.0 (pvr 004d 0200)"},  {0x004e'1202, "2.2 (pvr 004e 1202)"},
      {0x0080'1100, "17.0 (pvr 0080 1100)"}, {0x0082'0200, "2.0 (pvr 0082 0200)"}};
  Machine machine("power10");
  for (const auto& [pvr, line] : lines) {
    machine.snapshot.cpus.at(0).pvr = pvr;
    machine.system.cpuinfo["revision"] = line;
    EXPECT_EQ(machine.Verdict(kPvr), "pass") << line;
    EXPECT_NE(BuiltinLibrary().MatchMachine(machine.snapshot).model, "") << line;
  }
}

TEST(PowerStatic, AStaleOrMixedPvrFails) {
  Machine migrated("power10");
  migrated.system.cpuinfo["revision"] = "2.2 (pvr 004e 1202)";
  EXPECT_EQ(migrated.Verdict(kPvr), "fail: cpuinfo.revision");

  Machine mixed("power10");
  mixed.snapshot.cpus.push_back({.number = 1, .pvr = kPower10});
  EXPECT_EQ(mixed.Verdict(kPvr), "pass");  // only the chip type differs
  mixed.snapshot.cpus.back().pvr = kPower11;
  EXPECT_EQ(mixed.Verdict(kPvr), "fail: pvr.version");
}

TEST(PowerStatic, AWrongBasePlatformFails) {
  const Finding in_partition = Machine("power11-linux-6.1").Judge(kBasePlatform).findings.at(0);
  EXPECT_EQ(in_partition.expected, "power11");
  EXPECT_EQ(in_partition.layer, Layer::kKernel);

  Machine metal("power10-powernv");
  metal.system.auxv["AT_BASE_PLATFORM"] = "power9";
  EXPECT_EQ(metal.Judge(kBasePlatform).findings.at(0).layer, Layer::kFirmware);
}

TEST(PowerStatic, AModeThatDisagreesWithItsFeaturesFails) {
  const auto verdict = [](const char* rig, const char* entry, const char* value) {
    Machine machine(rig);
    machine.system.auxv[entry] = value;
    return machine.Verdict(kMode);
  };
  EXPECT_EQ(verdict("power10", "AT_HWCAP2", "0xbef00000"), "fail: auxv.hwcap2.isa");
  EXPECT_EQ(verdict("power10-compat", "AT_HWCAP2", "0xbef60000"), "fail: auxv.hwcap2.isa");
  EXPECT_EQ(verdict("power10", "AT_HWCAP2", "0xaef60000"), "fail: auxv.hwcap2.ebb");
  EXPECT_EQ(verdict("power10", "AT_PLATFORM", "power11"), "fail: auxv.platform");
  EXPECT_EQ(verdict("power11", "AT_PLATFORM", "power10"), "pass");
  EXPECT_EQ(verdict("power10", "AT_HWCAP2", "junk"), "blocked");
}

TEST(PowerStatic, AMissingOrMovedFormatFieldFails) {
  Machine machine("power10");
  machine.RemovePmuFile("format/radix_scope");
  machine.SetPmuFile("format/thresh_cmp", "config:40-49");
  EXPECT_EQ(machine.Verdict(kFormat), "fail: power.format.radix_scope power.format.thresh_cmp");
  EXPECT_EQ(DefectOf("POWER10", kFormat, machine.Judge(kFormat).findings),
            "power10-radix-scope-ignored");
}

TEST(PowerStatic, AWrongEventCodeFails) {
  Machine machine("power9");
  machine.SetPmuFile("events/instructions", "event=0x0000002");
  EXPECT_EQ(machine.Verdict(kEvents), "pass");
  machine.SetPmuFile("events/L1-dcache-loads", "event=0x100ee");
  machine.RemovePmuFile("events/mem-stores");
  EXPECT_EQ(machine.Verdict(kEvents), "fail: power.events.l1_dcache_loads power.events.mem_stores");
}

TEST(PowerStatic, AFileThatALaterKernelAddsIsOnlyRecorded) {
  Machine machine("power10");
  machine.SetPmuFile("events/new-event", "event=0x1234");
  const Result result = machine.Judge(kEvents);
  EXPECT_EQ(result.outcome, Outcome::kPass);
  EXPECT_EQ(result.measurements.at("not_in_the_model"), "new-event");
}

TEST(PowerStatic, Power10Dd1HasItsOwnEvents) {
  Machine machine("power10");
  machine.snapshot.cpus.at(0).pvr = 0x0080'1100U;
  EXPECT_EQ(machine.Verdict(kEvents),
            "fail: power.events.branch_instructions power.events.branch_misses "
            "power.events.cache_misses power.events.llc_prefetches power.events.llc_store_misses "
            "power.events.llc_stores");
  machine.SetPmuFile("events/branch-instructions", "event=0x4d05e");
  machine.SetPmuFile("events/branch-misses", "event=0x400f6");
  machine.SetPmuFile("events/cache-misses", "event=0x3e054");
  for (const char* name : {"LLC-prefetches", "LLC-store-misses", "LLC-stores"}) {
    machine.RemovePmuFile(std::string("events/") + name);
  }
  EXPECT_EQ(machine.Verdict(kEvents), "pass");
}

}  // namespace
}  // namespace pmuvet::power
