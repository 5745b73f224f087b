// A KVM guest's trace controls follow its own leaf 0x14, and not its host's.

#include "suites/guest/kvm_guests.h"

namespace pmuvet::guest {
namespace {

constexpr const char* kSource = "arch/x86/kvm/vmx/vmx.c:vmx_rtit_ctl_check";
constexpr const char* kRig = "ice-lake-server";

enum TraceMsr : std::uint32_t {
  kOutputBase = 0x560,
  kOutputMask = 0x561,
  kControl = 0x570,
  kCr3Match = 0x572,
  kAddress0 = 0x580,
};

// Of IA32_RTIT_CTL.
constexpr std::uint64_t kUser = Bit(3);
constexpr struct {
  const char* name;
  std::uint64_t bit;
  const Field& capability;
} kControls[] = {{"CYCEn", Bit(1), "pt.psb_cyc"_field},
                 {"PwrEvtEn", Bit(4), "pt.power_event_trace"_field},
                 {"FUPonPTW", Bit(5), "pt.ptwrite"_field},
                 {"FabricEn", Bit(6), "pt.output_subsys"_field},
                 {"CR3Filter", Bit(7), "pt.cr3_filtering"_field},
                 {"ToPA", Bit(8), "pt.topa_output"_field},
                 {"MTCEn", Bit(9), "pt.mtc"_field},
                 {"PTWEn", Bit(12), "pt.ptwrite"_field}};
constexpr struct {
  const char* name;
  int shift;
  const Field& capability;
  const Field& legal;
} kPeriods[] = {{"MTCFreq", 14, "pt.mtc"_field, "pt.mtc_periods"_field},
                {"CycThresh", 19, "pt.psb_cyc"_field, "pt.cycle_thresholds"_field},
                {"PSBFreq", 24, "pt.psb_cyc"_field, "pt.psb_periods"_field}};

const Field& kPresent = "pt.present"_field;
const Field& kRanges = "pt.num_address_ranges"_field;
constexpr std::uint32_t kMostRanges = 4;

// What the SDM allows a CPU with this leaf 0x14.
class TraceRegisters {
 public:
  TraceRegisters(const Context& check, const Changes& changes) : guest_(GuestWith(check, changes)) {
    // A period that is left at 0 has to be legal too.
    for (const auto& period : kPeriods) {
      const std::uint64_t legal = Has(period.capability) ? Value(period.legal) : 0;
      if (legal != 0) plain_ |= static_cast<std::uint64_t>(std::countr_zero(legal)) << period.shift;
    }
  }

  Settings Controls() const {
    Settings settings = {Control("User", 0, true)};
    for (const auto& [name, bit, capability] : kControls) {
      settings.push_back(Control(name, bit, Has(capability)));
    }
    for (const auto& [name, shift, capability, legal] : kPeriods) {
      for (std::uint64_t period = 0; period < 16; ++period) {
        Setting setting =
            Control(fmt::format("{} {}", name, period), 0,
                    Has(capability) ? (Value(legal) & Bit(period)) != 0 : period == 0);
        setting.value = (setting.value & ~(LowBits(4) << shift)) | period << shift;
        settings.push_back(setting);
      }
    }
    const bool to_memory = Has("pt.topa_output"_field) || Has("pt.single_range_output"_field);
    settings.push_back({"IA32_RTIT_CR3_MATCH", kCr3Match, 0x1000, Has("pt.cr3_filtering"_field)});
    settings.push_back({"IA32_RTIT_OUTPUT_BASE", kOutputBase, 0x1000, to_memory});
    settings.push_back({"IA32_RTIT_OUTPUT_MASK_PTRS", kOutputMask, 0xfff, to_memory});
    return settings;
  }

  Setting Control(const std::string& name, std::uint64_t bits, bool allowed) const {
    return {"IA32_RTIT_CTL." + name, kControl, plain_ | bits, allowed};
  }

  void AddRange(std::uint32_t range, bool allowed, Settings& settings) const {
    for (const std::uint32_t end : {0, 1}) {
      settings.push_back({fmt::format("IA32_RTIT_ADDR{}_{}", range, "AB"[end]),
                          kAddress0 + 2 * range + end, 0x1000 + end, allowed});
    }
    for (const std::uint64_t use : {1, 2, 3}) {  // filter, stop, reserved
      settings.push_back(Control(fmt::format("ADDR{}_CFG {}", range, use), use << (32 + 4 * range),
                                 allowed && use != 3));
    }
  }

 private:
  std::uint64_t Value(const Field& field) const { return Read(guest_, field).value_or(0); }
  bool Has(const Field& field) const { return Value(field) != 0; }

  Cpu guest_;
  std::uint64_t plain_ = kUser;
};

PMUVET_CHECK(.id = "guest.kvm.pt_capabilities",
             .rule =
                 "With each PT capability and period taken away in turn, a guest loses the trace "
                 "controls that need it, and keeps the rest.",
             .source = kSource, .remedy = kKvmRemedy, .kind = Kind::kLive, .scope = Scope::kMachine,
             .needs = {Offering(kPresent, "PT"), Vcpus()}, .after = {"guest.kvm.within_host"},
             .caught = {KernelFault("kvm-goes-by-its-own-cpuid", kRig, "5.10")}) {
  std::vector<Changes> all = {{},
                              {{&"pt.topa_output"_field, 0}, {&"pt.single_range_output"_field, 0}}};
  for (const auto& control : kControls) {
    const Changes without = {{&control.capability, 0}};
    if (Offered(check, control.capability) != 0 && std::ranges::count(all, without) == 0) {
      all.push_back(without);
    }
  }
  for (const auto& period : kPeriods) {
    const std::uint64_t legal = Offered(check, period.legal);
    for (int bit = 0; bit < 16 && std::popcount(legal) > 1; ++bit) {
      if ((legal & Bit(bit)) != 0) all.push_back({{&period.legal, legal & ~Bit(bit)}});
    }
  }
  Guests guests(check);
  for (const Changes& changes : all)
    guests.Expect(changes, TraceRegisters(check, changes).Controls());
}

PMUVET_CHECK(
        .id = "guest.kvm.pt_address_ranges",
        .rule = "A guest has as many PT address ranges as it claims, and never more than its host.",
        .source = "arch/x86/kvm/vmx/vmx.c:update_intel_pt_cfg", .remedy = kKvmRemedy,
        .kind = Kind::kLive, .scope = Scope::kMachine, .needs = {Offering(kPresent, "PT"), Vcpus()},
        .after = {"guest.kvm.within_host"},
        .caught = {KnownDefect("kvm-pt-beyond-host", kRig, "5.10")}) {
  const TraceRegisters registers(check, {});
  Guests guests(check);
  for (std::uint64_t claimed = 0; claimed <= Offered(check, kRanges); ++claimed) {
    Settings settings;
    for (std::uint32_t i = 0; i < kMostRanges; ++i) registers.AddRange(i, i < claimed, settings);
    guests.Expect({{&kRanges, claimed}}, settings);
  }
  const std::uint32_t of_host = ValueOf(check.cpu(), kRanges);
  if (of_host >= kMostRanges) return;
  Settings beyond;
  for (std::uint32_t i = of_host; i < kMostRanges; ++i) registers.AddRange(i, false, beyond);
  guests.ExpectNoneOf({{&kRanges, kMostRanges}}, beyond);
}

PMUVET_CHECK(.id = "guest.kvm.pt_within_host",
             .rule =
                 "A guest that claims PT where KVM offers none, or a capability or period that its "
                 "host lacks, does not get the controls.",
             .source = "arch/x86/kvm/vmx/vmx.c:update_intel_pt_cfg", .remedy = kKvmRemedy,
             .kind = Kind::kLive, .scope = Scope::kMachine, .needs = {Vcpus()},
             .after = {"guest.kvm.within_host"},
             .caught = {KernelFault("kvm-holds-any-msr", kRig)}) {
  const bool offered = Offered(check, kPresent) != 0;
  Changes claims;
  if (!offered) claims = {{&kPresent, 1}, {&"pt.max_subleaf"_field, 1}};
  for (const auto& control : kControls) {
    const Changes::value_type claim = {&control.capability, 1};
    if (Offered(check, control.capability) == 0 && std::ranges::count(claims, claim) == 0) {
      claims.push_back(claim);
    }
  }
  for (const auto& period : kPeriods) claims.emplace_back(&period.legal, period.legal.place.max());
  Settings beyond = TraceRegisters(check, {}).Controls();
  if (offered) std::erase_if(beyond, [](const Setting& setting) { return setting.allowed; });
  Guests(check).ExpectNoneOf(claims, beyond);
}

}  // namespace
}  // namespace pmuvet::guest
