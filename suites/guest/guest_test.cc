#include "suites/common/test_machine.h"

namespace pmuvet {
namespace {

using enum Layer;

// It is given all that its host has.
TestMachine GuestOn(const std::string& model) {
  TestMachine guest(model);
  guest.host = guest.snapshot;
  guest.Set("cpu.hypervisor"_field, 1);
  return guest;
}

TestMachine GuestWithoutPmu() {
  TestMachine guest = GuestOn("sapphire-rapids");
  guest.profile = Profile::kGuestNoPmu;
  guest.Set("perfmon.version"_field, 0);
  guest.Set("pt.present"_field, 0);
  guest.Set("lbr.architectural"_field, 0);
  guest.system().pmus.clear();
  return guest;
}

TEST(Guest, MoreCountersThanItsHost) {
  const std::string id = "guest.host.counters";
  TestMachine guest = GuestOn("skylake-server");
  guest.Set("perfmon.version"_field, 2);
  const Finding finding = guest.ExpectCatches(id, "perfmon.general_counters"_field, 8);
  EXPECT_EQ(finding.expected, "at most 4");
  EXPECT_EQ(finding.source, "the host, Skylake server");
  guest.ExpectCatches(id, "topdown.perf_metrics"_field, 1);
}

TEST(Guest, AnEventThatItsHostMarksAbsent) {
  TestMachine guest = GuestOn("nehalem");
  guest.Set("perfmon.events_absent"_field, 0x4);  // as KVM offers it
  guest.ExpectCatches("guest.host.counters", "perfmon.events_absent"_field, 0x40);
}

TEST(Guest, TheHypervisorMaySupplyFullWidthWrites) {
  TestMachine guest = GuestOn("westmere");
  for (Cpu& cpu : guest.host->cpus) Write(cpu, "perfmon.full_width_write"_field, 0);
  guest.Set("perfmon.full_width_write"_field, 1);
  guest.ExpectOutcome("guest.host.counters", Outcome::kPass);
}

TEST(Guest, MayBePinnedToEitherCoreTypeOfItsHost) {
  TestMachine guest = GuestOn("lunar-lake");
  guest.snapshot.cpus.erase(guest.snapshot.cpus.begin(), guest.snapshot.cpus.begin() + 2);
  guest.ExpectOutcome("guest.host.pt", Outcome::kPass);
  guest.ExpectCatches("guest.host.counters", "perfmon.core_fixed"_field, 0x7f);
}

TEST(Guest, MoreAddressRangesThanItsHost) {
  TestMachine guest = GuestOn("sapphire-rapids");
  guest.Set("pt.mtc_periods"_field, 0x49);
  const Finding finding = guest.ExpectCatches("guest.host.pt", "pt.num_address_ranges"_field, 4);
  EXPECT_EQ(finding.expected, "at most 2");
  EXPECT_EQ(finding.observed, "4");
  guest.ExpectCatches("guest.host.pt", "pt.mtc_periods"_field, 0x4b);
}

TEST(Guest, MustHaveItsHostsKindOfAddresses) {
  GuestOn("sapphire-rapids").ExpectCatches("guest.host.pt", "pt.payloads_lip"_field, 1);
  GuestOn("sierra-forest").ExpectCatches("guest.host.pt", "pt.payloads_lip"_field, 0);
}

TEST(Guest, AFeatureThatItsHostLacksIsOneFinding) {
  TestMachine guest = GuestOn("sapphire-rapids");
  guest.host = TestMachine("haswell").snapshot;
  guest.Set("pt.present"_field, 0);
  guest.ExpectCatches("guest.host.pt", "pt.present"_field, 1);
}

TEST(Guest, AnotherLbrThanItsHost) {
  TestMachine guest = GuestOn("skylake-server");
  guest.Set("lbr.format"_field, 0);
  guest.ExpectCatches("guest.host.lbr", "lbr.format"_field, 4);
  GuestOn("sapphire-rapids").ExpectCatches("guest.host.lbr", "lbr.depths"_field, 0xf);
  GuestOn("sapphire-rapids").ExpectCatches("guest.host.lbr", "lbr.deep_c_reset"_field, 0);
}

TEST(Guest, AnotherPebsThanItsHost) {
  GuestOn("skylake-server").ExpectCatches("guest.host.pebs", "pebs.format"_field, 2);
  GuestOn("skylake-server").ExpectCatches("guest.host.pebs", "pebs.baseline"_field, 1);
}

TEST(Guest, AHostDumpThatLacksALeafBlocks) {
  TestMachine guest = GuestOn("sapphire-rapids");
  for (Cpu& cpu : guest.host->cpus) cpu.cpuid.erase({0x14, 1});
  guest.ExpectOutcome("guest.host.pt", Outcome::kBlocked);
  guest.host.reset();
  guest.ExpectOutcome("guest.host.pt", Outcome::kSkip);
}

// With the offer of Linux 7.3.8 on the sapphire-rapids rig.
TestMachine KvmHost(const std::string& model = "sapphire-rapids") {
  TestMachine host(model);
  Cpu offer = host.snapshot.cpus.front();
  offer.cpuid[{0xa}] = {0x830'0802, 0, 0, 0x8603};
  offer.msrs = {{0x345, 0x24c0}};
  Write(offer, "pt.present"_field, 0);
  Write(offer, "lbr.architectural"_field, 0);
  offer.cpuid.erase({0x1c});
  host.system().kvm = offer;
  return host;
}

auto Offering(const Field& field, std::uint64_t value) {
  return [&field, value](TestMachine& host) { Write(*host.system().kvm, field, value); };
}

TEST(Guest, KvmOffersMoreThanTheMachineHas) {
  const std::string id = "guest.kvm.within_host";
  TestMachine("sapphire-rapids").ExpectOutcome(id, Outcome::kSkip);
  KvmHost().ExpectCatches(id, "perfmon.general_counters", kHypervisor,
                          Offering("perfmon.general_counters"_field, 9));
}

TEST(Guest, KvmsOfferDoesNotPassOnWhatWasNotCompared) {
  TestMachine host = KvmHost();
  for (Cpu& cpu : host.snapshot.cpus) cpu.msrs[0x345] = Gap{Gap::kUnreadable, "no msr module"};
  const Result result = host.Judge("guest.kvm.within_host");
  EXPECT_EQ(result.outcome, Outcome::kSkip);
  EXPECT_NE(result.unchecked.find("pebs.format"), std::string::npos) << result.unchecked;
}

TEST(Guest, KvmOffersNoPmuForNoReason) {
  const std::string id = "guest.kvm.offers_pmu";
  const auto no_pmu = Offering("perfmon.version"_field, 0);
  TestMachine host = KvmHost();
  host.ExpectCatches(id, "perfmon.general_counters", kHypervisor, no_pmu);
  no_pmu(host);
  host.system().files.by_path["/sys/module/kvm/parameters/enable_pmu"] = std::string("N");
  EXPECT_EQ(host.Judge(id).reason,
            "guests get no PMU: the kvm module was loaded with enable_pmu=N");
}

TEST(Guest, KvmWithholdsTheLbr) {
  const std::string id = "guest.kvm.offers_lbr";
  TestMachine host = KvmHost("skylake-server");
  Offering("lbr.format"_field, 5)(host);
  host.ExpectCatches(id, "an LBR for KVM's guests", Layer::kKernel,
                     Offering("lbr.format"_field, 0));
  host.ExpectCatches(id, "lbr.format", kHypervisor, Offering("lbr.format"_field, 4));
  Offering("lbr.format"_field, 0)(host);
  host.system().kernel = "5.10.0";
  host.ExpectOutcome(id, Outcome::kSkip);
}

TEST(Guest, KvmOffersWhatLinuxWithdrew) {
  for (const Field* field : {&"pebs.baseline"_field, &"pt.present"_field}) {
    KvmHost().ExpectCatches("guest.kvm.safe_offers", std::string(field->name), kHypervisor,
                            Offering(*field, 1));
  }
}

TEST(Guest, NoVcpuIsCreatedBesideAnotherHypervisor) {
  TestMachine host = KvmHost();
  host.system().files.by_path["/sys/module/vboxdrv/initstate"] = std::string("live");
  const Result result = host.Judge("guest.kvm.counters");
  EXPECT_EQ(result.outcome, Outcome::kSkip);
  EXPECT_EQ(result.unchecked,
            "a vCPU switches VMX on, which vboxdrv may be using, so runs only with --risky");
}

TEST(Guest, DeclaredWithoutAPmuButEnumeratesOne) {
  const TestMachine guest = GuestWithoutPmu();  // its DS bits and leaf 0x14 are still filled in
  guest.ExpectCatches("guest.no_pmu.cpuid", "perfmon.version"_field, 2);
  guest.ExpectCatches("guest.no_pmu.cpuid", "pt.present"_field, 1, {1});
  guest.ExpectCatches("guest.no_pmu.cpuid", "lbr.architectural"_field, 1);
}

TEST(Guest, DeclaredWithoutAPmuButTheKernelHasOne) {
  GuestWithoutPmu().ExpectCatches("guest.no_pmu.sysfs", "perfmon.core_pmu", kHypervisor,
                                  [](TestMachine& faulty) { faulty.system().pmus["cpu"]; });
}

}  // namespace
}  // namespace pmuvet
