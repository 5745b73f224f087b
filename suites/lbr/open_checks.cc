// What perf_event_open accepts and refuses.
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "fixtures/machine/fields.h"
#include "fixtures/measure/open.h"
#include "suites/common/driver_facts.h"
#include "suites/common/needs.h"
#include "suites/lbr/open_cases.h"
#include "suites/lbr/sampler.h"

namespace pmuvet::lbr {
namespace {

constexpr const char* kSetup = "arch/x86/events/intel/lbr.c:intel_pmu_setup_lbr_filter";

// Raw, because an event that logs its counter may have nothing but an encoding in its config.
perf::Attr AttrOf(const Context& check, OpenCase::Event event, Filter filter) {
  constexpr std::uint64_t kInstructions = 0xc0;
  perf::Attr attr = event == OpenCase::kSoftware ? perf::Attr::Software(PERF_COUNT_SW_CPU_CLOCK)
                                                 : RawEvent(check, kInstructions);
  attr.raw.exclude_hv = event != OpenCase::kUserModeAndHypervisor;
  if (event == OpenCase::kExactIp) attr.Precise(2);
  return attr.Sample(1'000'003).Branches(filter);
}

void ExpectAnswers(Context& check, const OpenCases& cases) {
  check.Record("requests", cases.size());
  check.Report(JudgeOpens(cases, [&](const OpenCase& one) {
    perf::Group group;
    for (const Filter filter : one.group) {
      const int error = group.Add(AttrOf(check, one.event, filter));
      if (error == EBUSY || error == EMFILE || error == ENFILE || error == ENOMEM) {
        Refused("branch stacks", {error, "perf_event_open"});
      }
      if (error != 0) return error;
    }
    return 0;
  }));
}

// Sets the thread's capabilities aside.
class Unprivileged {
 public:
  Unprivileged() {
    if (syscall(SYS_capget, &header_, held_.data()) != 0) Fail("capget");
    Sets none = held_;
    for (__user_cap_data_struct& set : none) set.effective = 0;
    if (syscall(SYS_capset, &header_, none.data()) != 0) Fail("capset");
  }
  Unprivileged(const Unprivileged&) = delete;
  Unprivileged& operator=(const Unprivileged&) = delete;
  ~Unprivileged() { syscall(SYS_capset, &header_, held_.data()); }

 private:
  using Sets = std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3>;

  static void Fail(const char* call) {
    throw std::system_error(errno, std::generic_category(), call);
  }

  __user_cap_header_struct header_{.version = _LINUX_CAPABILITY_VERSION_3};
  Sets held_{};
};

PMUVET_CHECK(.id = "lbr.open.filters",
             .rule =
                 "Each branch filter is accepted if the hardware allows it, and any other request "
                 "gets its exact errno.",
             .source = kSetup, .remedy = kDriverRemedy, .kind = Kind::kLive,
             .needs = {needs::Lbr()}, .after = {"lbr.driver.bound"}) {
  ExpectAnswers(check, FilterCases(CapabilitiesOf(check)));
}

PMUVET_CHECK(.id = "lbr.open.call_stack",
             .rule =
                 "Call-stack mode is accepted if the hardware has it, and never with another "
                 "filter.",
             .source = kSetup, .remedy = kDriverRemedy, .kind = Kind::kLive,
             .needs = {needs::Lbr()}, .after = {"lbr.open.filters"}) {
  ExpectAnswers(check, CallStackCases(CapabilitiesOf(check)));
}

PMUVET_CHECK(.id = "lbr.open.groups",
             .rule = "The events of a group may share the LBR only under one hardware filter.",
             .source = "arch/x86/events/intel/core.c:intel_shared_regs_constraints",
             .remedy = kDriverRemedy, .kind = Kind::kLive, .needs = {needs::Lbr()},
             .after = {"lbr.open.filters"}) {
  RequireFilter(check, kAny | kUser);
  ExpectAnswers(check, GroupCases(CapabilitiesOf(check)));
}

PMUVET_CHECK(.id = "lbr.open.counters",
             .rule =
                 "A group may log as many counters in its branch records as sysfs says, and no "
                 "more.",
             .source = "arch/x86/events/intel/core.c:intel_pmu_hw_config", .remedy = kDriverRemedy,
             .kind = Kind::kLive, .needs = {needs::Lbr()},
             .after = {"lbr.open.call_stack", "lbr.sysfs.counters"}) {
  RequireFilter(check, kAny | kUser);
  ExpectAnswers(check, CounterCases(CapabilitiesOf(check)));
}

PMUVET_CHECK(.id = "lbr.open.unprivileged",
             .rule =
                 "Without privilege, the kernel's and the hypervisor's branches are open only "
                 "as far as kernel.perf_event_paranoid allows.",
             .source = "kernel/events/core.c:perf_copy_attr",
             .remedy =
                 "If too much is accepted, any user can find the kernel's addresses. If too "
                 "little, look for a security module's denials.",
             .kind = Kind::kLive, .needs = {needs::Lbr()}, .after = {"lbr.open.filters"}) {
  const int paranoid =
      std::stoi(Known(check.system().files.Read("/proc/sys/kernel/perf_event_paranoid")));
  check.Record("paranoid", paranoid);
  const Unprivileged unprivileged;
  if (perf::OpenError(Instructions(check)) != 0) {
    Skip(fmt::format("an unprivileged user gets no events here (kernel.perf_event_paranoid is {})",
                     paranoid));
  }
  ExpectAnswers(check, UnprivilegedCases(CapabilitiesOf(check), paranoid));
}

PMUVET_CHECK(.id = "lbr.open.precise",
             .rule =
                 "An event at precise_ip 2 takes every filter, or before PEBS format 2 only the "
                 "one for all branches.",
             .source = "arch/x86/events/core.c:precise_br_compat", .remedy = kDriverRemedy,
             .kind = Kind::kLive, .needs = {needs::Lbr(), needs::Pebs()},
             .after = {"lbr.open.filters", "pebs.open.precise_levels"}) {
  const Probed<std::uint64_t> read = Read(check.cpu(), "pebs.format"_field);
  const std::uint64_t format = read.known() ? *read : check.expected("pebs.format").number();
  check.Record("pebs_format", format);
  ExpectAnswers(check, PreciseCases(CapabilitiesOf(check), format));
}

Need NoLbr() {
  return {"a core PMU without an LBR", [](Context& check) {
            if (!check.core_pmu().Read("caps/branches").absent()) Skip("this PMU has an LBR");
          }};
}

PMUVET_CHECK(.id = "lbr.open.absent",
             .rule = "A PMU that has no LBR refuses branch stacks, and does not give empty ones.",
             .source = kSetup, .remedy = kDriverRemedy, .kind = Kind::kLive, .needs = {NoLbr()}) {
  ExpectAnswers(check, CasesWithoutLbr());
}

}  // namespace
}  // namespace pmuvet::lbr
