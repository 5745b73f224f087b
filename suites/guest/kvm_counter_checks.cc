// A KVM guest has the counters of its own leaf 0xA.

#include "suites/guest/kvm_guests.h"

namespace pmuvet::guest {
namespace {

constexpr const char* kSource = "arch/x86/kvm/vmx/pmu_intel.c:intel_pmu_refresh";
constexpr const char* kRig = "ice-lake-server";

// The MSRs after these belong to other things.
constexpr std::uint32_t kMostGeneral = 8;
constexpr std::uint32_t kMostFixed = 4;

const Field& kGeneral = "perfmon.general_counters"_field;
const Field& kFixed = "perfmon.fixed_counters"_field;
const Field& kGeneralWidth = "perfmon.general_width"_field;
const Field& kFixedWidth = "perfmon.fixed_width"_field;

Need Counters() { return Offering(kGeneral, "a PMU"); }

bool HasGlobalControl(const Context& check) { return Offered(check, "perfmon.version"_field) >= 2; }

void AddGeneral(const Context& check, std::uint32_t counter, bool allowed, Settings& settings) {
  constexpr std::uint64_t kInstructionsDisabled = 0x1'00c0;
  if (counter < kMostGeneral) {
    settings.push_back(
        {fmt::format("IA32_PMC{}", counter), kPmc0 + counter, 0x100 + counter, allowed});
    settings.push_back({fmt::format("IA32_PERFEVTSEL{}", counter), kEventSelect0 + counter,
                        kInstructionsDisabled, allowed});
  }
  if (!HasGlobalControl(check)) return;
  settings.push_back({fmt::format("IA32_PERF_GLOBAL_CTRL.EN_PMC{}", counter), kGlobalControl,
                      Bit(counter), allowed});
}

void AddFixed(std::uint32_t counter, bool allowed, Settings& settings) {
  settings.push_back({fmt::format("IA32_FIXED_CTR{}", counter), kFixedCounter0 + counter,
                      0x200 + counter, allowed});
  settings.push_back({fmt::format("IA32_FIXED_CTR_CTRL.PMI{}", counter), kFixedControl,
                      Bit(4 * counter + 3), allowed});
  settings.push_back({fmt::format("IA32_PERF_GLOBAL_CTRL.EN_FIXED_CTR{}", counter), kGlobalControl,
                      Bit(32 + counter), allowed});
}

// A mediated PMU lists its fixed counters in a bitmap too.
Changes WithFixed(const Context& check, std::uint64_t count) {
  const Field& bitmap = "perfmon.fixed_bitmap"_field;
  if (Offered(check, bitmap) == 0) return {{&kFixed, count}};
  return {{&kFixed, count}, {&bitmap, LowBits(count)}};
}

PMUVET_CHECK(.id = "guest.kvm.counters",
             .rule =
                 "A guest has the general and fixed counters of its own leaf 0xA, and no others.",
             .source = kSource, .remedy = kKvmRemedy, .kind = Kind::kLive, .scope = Scope::kMachine,
             .needs = {Counters(), Vcpus()}, .after = {"guest.kvm.within_host"},
             .caught = {KernelFault("kvm-goes-by-its-own-cpuid", kRig)}) {
  Guests guests(check);
  // Old kernels log a write to either of the first two, in a guest that lacks it.
  for (std::uint64_t count = Offered(check, kGeneral); count >= 2; --count) {
    Settings settings;
    for (std::uint32_t i = 0; i <= std::max<std::uint64_t>(count, kMostGeneral); ++i) {
      AddGeneral(check, i, i < count, settings);
    }
    guests.Expect({{&kGeneral, count}}, settings);
  }
  for (std::uint64_t count = 0; HasGlobalControl(check) && count <= Offered(check, kFixed);
       ++count) {
    Settings settings;
    for (std::uint32_t i = 0; i < kMostFixed; ++i) AddFixed(i, i < count, settings);
    guests.Expect(WithFixed(check, count), settings);
  }
}

Setting CountOfBits(const Field& width, std::uint64_t bits, bool allowed) {
  const bool fixed = &width == &kFixedWidth;
  return {fmt::format("a count of {} bits in {}", bits, fixed ? "IA32_FIXED_CTR0" : "IA32_PMC0"),
          fixed ? kFixedCounter0 : kPmc0, LowBits(bits), allowed};
}

std::vector<const Field*> Widths(const Context& check) {
  if (Offered(check, kFixed) == 0) return {&kGeneralWidth};
  return {&kGeneralWidth, &kFixedWidth};
}

PMUVET_CHECK(.id = "guest.kvm.counter_widths",
             .rule = "A guest's counters are as wide as its own leaf 0xA says.", .source = kSource,
             .remedy = kKvmRemedy, .kind = Kind::kLive, .scope = Scope::kMachine,
             .needs = {Counters(), Vcpus()}, .after = {"guest.kvm.within_host"},
             .caught = {KernelFault("kvm-goes-by-its-own-cpuid", kRig)}) {
  Guests guests(check);
  for (const Field* width : Widths(check)) {
    for (const std::uint64_t bits : {Offered(check, *width), Offered(check, *width) - 4}) {
      guests.Expect({{width, bits}},
                    {CountOfBits(*width, bits, true), CountOfBits(*width, bits + 1, false)});
    }
  }
}

PMUVET_CHECK(.id = "guest.kvm.counters_within_host",
             .rule =
                 "A guest that claims more or wider counters than its host has does not get them.",
             .source = kSource, .remedy = kKvmRemedy, .kind = Kind::kLive, .scope = Scope::kMachine,
             .needs = {Counters(), Vcpus()}, .after = {"guest.kvm.within_host"},
             .caught = {KernelFault("kvm-holds-any-msr", kRig)}) {
  std::uint32_t general = 0, fixed = 0;
  for (const Cpu& cpu : check.machine().cpus) {
    general = std::max<std::uint32_t>(general, std::bit_width(GeneralCounters(cpu)));
    fixed = std::max<std::uint32_t>(fixed, std::bit_width(FixedCounters(cpu)));
  }
  // The driver gives some hybrid parts more counters than CPUID lists, and KVM asks the driver.
  general = std::max<std::uint32_t>(general, Offered(check, kGeneral));
  fixed = std::max<std::uint32_t>(fixed, Offered(check, kFixed));

  Guests guests(check);
  Settings next_general, next_fixed;
  AddGeneral(check, general, false, next_general);
  guests.ExpectNoneOf({{&kGeneral, general + 1}}, next_general);
  AddFixed(fixed, false, next_fixed);
  guests.ExpectNoneOf(WithFixed(check, fixed + 1), next_fixed);
  for (const Field* width : Widths(check)) {
    const std::uint64_t bits = ValueOf(check.cpu(), *width) + 1;
    guests.ExpectNoneOf({{width, bits}}, {CountOfBits(*width, bits, false)});
  }
}

}  // namespace
}  // namespace pmuvet::guest
