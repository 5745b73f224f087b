#pragma once

// Throw-away guests of KVM, and the registers that KVM lets each have.

#include "fixtures/machine/kvm_loop.h"
#include "suites/common/suite.h"
#include "suites/common/virtual_pmu.h"

namespace pmuvet::guest {

inline constexpr const char* kKvmRemedy =
    "Until KVM is mended, hide the feature from guests. Reports go to kvm@vger.kernel.org.";
inline const std::vector<Layer> kKvmSuspects = {Layer::kHypervisor, Layer::kKernel};

enum Msr : std::uint32_t {
  kPmc0 = 0xc1,
  kEventSelect0 = 0x186,
  kLbrSelect = 0x1c8,
  kLbrTopOfStack = 0x1c9,
  kDebugControl = 0x1d9,
  kFixedCounter0 = 0x309,
  kFixedControl = 0x38d,
  kGlobalStatus = 0x38e,
  kGlobalControl = 0x38f,
  kPebsEnable = 0x3f1,
  kPebsDataConfig = 0x3f2,
  kFullWidthPmc0 = 0x4c1,
  kDebugStoreArea = 0x600,
  kLbrFrom0 = 0x680,
  kLbrTo0 = 0x6c0,
  kLbrInfo0 = 0xdc0,
};

// Skips unless KVM is loaded, and blocks if it cannot be asked.
Need Kvm();
// The same. Without --risky, it also skips where creating a vCPU would disturb the host.
Need Vcpus();
// Skips unless KVM offers this field, which `name` describes.
Need Offering(const Field& field, const std::string& name);

const Cpu& Offer(const Context& check);
std::uint64_t Offered(const Context& check, const Field& field);  // 0 if it is left out
std::uint32_t LbrDepth(const Context& check);
bool OffersLbrInfo(const Context& check);
bool IsMediated(const System& system);

// Skips in a guest, and where KVM hands its guests the whole PMU.
Need HostsCountersInGuests();

// It has run once, so that its page is mapped. Without `cpu`, it has no PMU.
kvm::GuestLoop StartLoop(kvm::GuestLoop::Ring ring, const Cpu* cpu = nullptr);

// The fields in which a guest differs from KVM's offer, and their values.
using Changes = std::vector<std::pair<const Field*, std::uint64_t>>;
Cpu GuestWith(const Context& check, const Changes& changes);

// A value for a register, and whether a guest may have it. None may enable a counter or a trace:
// KVM would then create an event on the host.
struct Setting {
  std::string name;
  std::uint32_t msr = 0;
  std::uint64_t value = 0;
  bool allowed = false;
};
using Settings = std::vector<Setting>;

class Guests {
 public:
  explicit Guests(Context& check);

  // Nothing if KVM refuses that CPUID, or that IA32_PERF_CAPABILITIES.
  std::optional<kvm::Vcpu> TryToStart(const Changes& changes);
  // A refusal is the check's finding, and ends it.
  kvm::Vcpu Start(const Changes& changes);

  // A guest with these changes holds each setting that is allowed, and no other.
  void Expect(const Changes& changes, const Settings& settings);
  // A guest that claims too much is refused outright, or else holds none of the settings.
  void ExpectNoneOf(const Changes& changes, const Settings& settings);

 private:
  Context& check_;
  kvm::Vm vm_;
};

// Gives a finding for the settings that a guest `has` and should not, and one for the reverse.
void ExpectOnlyAllowed(const Changes& changes, const Settings& settings,
                       const std::function<bool(const Setting&)>& has);

constexpr std::uint64_t Bit(std::uint64_t number) { return std::uint64_t{1} << number; }

}  // namespace pmuvet::guest
