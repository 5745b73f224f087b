#include "suites/common/test_machine.h"

namespace pmuvet {
namespace {

using enum Layer;

TestMachine Server() { return TestMachine("sapphire-rapids"); }
TestMachine Hybrid() { return TestMachine("lunar-lake"); }

TEST(TopdownStatic, AnotherPipelineWidth) {
  TestMachine("sierra-forest")
      .ExpectCatches("topdown.caps.match_model", "topdown.enumerated_slots"_field, 5);
}

TEST(TopdownStatic, NoMetricsRegister) {
  Server().ExpectCatches("topdown.msrs.match_model", "topdown.perf_metrics"_field, 0);
}

TEST(TopdownStatic, OneCpuDiffers) {
  Server().ExpectCatches("topdown.cpus.agree", "topdown.perf_metrics"_field, 0, {1});
}

TEST(TopdownStatic, MetricsWithoutSlots) {
  const auto drop = [](TestMachine& faulty) { faulty.Set("perfmon.fixed_bitmap"_field, 0x7); };
  TestMachine machine = Server();
  machine.ExpectCatches("topdown.slots.counter_exists", "topdown.slots_counter", kSilicon, drop);
  // A guest's kernel lists the slots event although the hypervisor offers no metrics.
  machine.Set("cpu.hypervisor"_field, 1);
  machine.Set("topdown.perf_metrics"_field, 0);
  machine.ExpectCatches("topdown.slots.counter_exists", "topdown.slots_counter", kKernel, drop);
}

TEST(TopdownStatic, FixedCounterWithoutItsEvent) {
  Hybrid().ExpectCatches("topdown.fixed.events_exist", "perfmon.core_events"_field, 0x1d7f);
}

TEST(TopdownStatic, SysfsLacksAnEvent) {
  const Finding finding = Server().ExpectCatches(
      "topdown.driver.bound", "topdown.events", kKernel,
      [](TestMachine& faulty) { faulty.pmu().erase("events/topdown-mem-bound"); });
  EXPECT_EQ(finding.observed, "no topdown-mem-bound");
}

TEST(TopdownStatic, AnECoreListsSlots) {
  TestMachine("sierra-forest")
      .ExpectCatches("topdown.events.own_to_core", "events that need PERF_METRICS", kKernel,
                     [](TestMachine& faulty) {
                       faulty.pmu()["events/slots"] = std::string("event=0x00,umask=0x4");
                     });
}

TEST(TopdownStatic, SysfsNamesTheWrongByte) {
  const std::string id = "topdown.sysfs.encodings";
  Server().ExpectCatchesFile(id, "cpu", "events/topdown-fe-bound", "event=0x00,umask=0x83");
  TestMachine("ice-lake")
      .ExpectCatchesFile(id, "cpu", "events/topdown-heavy-ops", "event=0x00,umask=0x84");
}

}  // namespace
}  // namespace pmuvet
