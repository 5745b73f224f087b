// The line between user mode and the kernel.
#include "fixtures/support/files.h"
#include "suites/common/needs.h"
#include "suites/lbr/sampler.h"

namespace pmuvet::lbr {
namespace {

constexpr const char* kLevels = "Intel SDM vol. 3B, CPL filtering of last branch records";
constexpr const char* kErratum = "Update the microcode, and look for an LBR erratum.";

constexpr std::uint64_t kSamples = 24;

Samples RecordSystemCalls(const Context& check, Filter filter) {
  return Sampler(check, tours::All().system_call.run, kSamples).Record(filter);
}

void RequireLevelFilter(const Context& check) {
  if (!CapabilitiesOf(check).filters_levels) Skip("this LBR does not filter by privilege");
}

// The driver cannot decode FRED's return instructions, and drops their records.
bool UsesFred(const Context& check) {
  const auto flags = check.system().cpuinfo.find("flags");
  return flags != check.system().cpuinfo.end() &&
         (flags->second + " ").find(" fred ") != std::string::npos;
}

PMUVET_CHECK(.id = "lbr.privilege.no_kernel",
             .rule = "A stack of user-mode branches holds no kernel address.",
             .source = "arch/x86/events/intel/lbr.c:intel_pmu_lbr_filter",
             .remedy =
                 "Any user who may sample can defeat KASLR. Update the kernel, or keep "
                 "unprivileged users from perf events.",
             .kind = Kind::kLive, .needs = {needs::Lbr()}, .after = {"lbr.flow.edges"}) {
  check.Report(JudgeNoKernelAddresses(RecordSystemCalls(check, kAny | kUser)));
}

PMUVET_CHECK(.id = "lbr.privilege.user_only",
             .rule = "Under a filter for user mode, the kernel's branches take no room.",
             .source = kLevels, .remedy = kErratum, .kind = Kind::kLive, .needs = {needs::Lbr()},
             .after = {"lbr.stack.depth"}, .caught = {RigFault("lbr-ignores-privilege")}) {
  RequireLevelFilter(check);
  const Samples samples = RecordSystemCalls(check, kAny | kUser);
  check.Record("fullest", FullestStack(samples));
  check.Report(JudgeUserFilter(samples, CapabilitiesOf(check).depth,
                               check.tolerance("lbr.user_stack_shortfall")));
}

PMUVET_CHECK(.id = "lbr.privilege.kernel_only",
             .rule = "A filter for the kernel records its branches, and none of user mode.",
             .source = kLevels, .remedy = kErratum, .kind = Kind::kLive,
             .needs = {needs::Lbr(), needs::KernelCounting()}, .after = {"lbr.flow.edges"},
             .caught = {RigFault("lbr-blind-in-kernel")}) {
  RequireLevelFilter(check);
  const Samples samples = Sampler(check, tours::All().near.run, kSamples).Record(kAny | kKernel);
  check.Record("fullest", FullestStack(samples));
  check.Report(JudgeKernelFilter(samples, check.tolerance("lbr.empty_kernel_stacks")));
}

PMUVET_CHECK(.id = "lbr.privilege.transitions",
             .rule = "With both levels, a system call shows as a call, and its end as a return.",
             .source = "arch/x86/events/utils.c:get_branch_type", .remedy = kErratum,
             .kind = Kind::kLive, .needs = {needs::Lbr(), needs::KernelCounting()},
             .after = {"lbr.privilege.kernel_only", "lbr.stack.frozen", "lbr.type.saved"},
             .caught = {RigFault("lbr-drops-kernel-entries")}) {
  constexpr Filter kBoth = kUser | kKernel | kSaveType;
  const tours::Tour& tour = tours::All().system_call;
  // The kernel's own calls soon push the entry out, so it takes a sample early in the kernel.
  const Sampler everywhere(check, tour.run, 6 * kSamples, Instructions(check).UserAndKernel());
  check.Report(JudgeKernelEntry(everywhere.Record(kAnyCall | kBoth), tour.edges[0]));
  if (UsesFred(check)) return check.Record("returns", "not judged under FRED");
  check.Report(JudgeKernelExit(RecordSystemCalls(check, kAnyReturn | kBoth), tour.edges[0]));
}

PMUVET_CHECK(.id = "lbr.privilege.vsyscall",
             .rule = "The kernel survives a branch record whose source is in the vsyscall page.",
             .source = "arch/x86/events/utils.c:get_branch_type",
             .remedy = "Update the kernel (commit e53899771a02), or boot with vsyscall=none.",
             .kind = Kind::kLive, .needs = {needs::Lbr(), needs::KernelCounting()},
             .after = {"lbr.privilege.transitions"}, .risky = true) {
  constexpr CodeRange kPage{0xffff'ffff'ff60'0000, 0xffff'ffff'ff60'1000};
  if (ReadFile("/proc/self/maps", 1 << 20).find("[vsyscall]") == std::string::npos) {
    Skip("this kernel has no vsyscall page");
  }
  const auto loop = [&](std::uint64_t passes) {
    const auto legacy_time = reinterpret_cast<long (*)(long*)>(kPage.begin + 0x400);
    for (; passes != 0; --passes) legacy_time(nullptr);
  };
  const Sampler sampler(check, loop, 10 * kSamples, Instructions(check).UserAndKernel());
  check.Report(JudgeVsyscall(sampler.Record(kAnyCall | kUser | kKernel), kPage));
}

}  // namespace
}  // namespace pmuvet::lbr
