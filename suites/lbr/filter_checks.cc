// Which branches are recorded, in what order, and under which filter.
#include <fcntl.h>
#include <unistd.h>

#include "fixtures/measure/open.h"
#include "fixtures/support/text.h"
#include "fixtures/support/unique_fd.h"
#include "suites/common/needs.h"
#include "suites/lbr/sampler.h"

namespace pmuvet::lbr {
namespace {

constexpr const char* kRecords = "Intel SDM vol. 3B, last branch recording";
constexpr const char* kFilters = "Intel SDM vol. 3B, MSR_LBR_SELECT and IA32_LBR_CTL";
constexpr const char* kWrongProfiles =
    "Profiles and feedback-directed builds from this machine will be wrong. Update the microcode "
    "and look for an LBR erratum; in a guest, check that nothing on the host uses the LBR.";

constexpr std::uint64_t kSamples = 24;

Samples RecordNearTour(const Context& check, Filter filter, std::uint64_t samples = kSamples) {
  return Sampler(check, tours::All().near.run, samples).Record(filter);
}

// The kernel drops what the hardware lets through by mistake, so it shows only as lost room. A
// flood of the guilty kind takes nearly all the room.
std::string FindIntruders(const Context& check, Filter filter) {
  const auto mean_stack_with = [&](void (*flood)()) {
    const auto loop = [flood](std::uint64_t passes) {
      for (; passes != 0; --passes) {
        tours::All().near.run(1);
        flood();
      }
    };
    return MeanStack(Sampler(check, loop, kSamples).Record(filter));
  };
  std::map<tours::Kind, double> flooded;
  for (std::size_t i = 0; i < tours::kOrdinaryKinds; ++i) {
    const auto kind = static_cast<tours::Kind>(i);
    if (PresenceOf(kind, filter) != Presence::kForbidden) continue;
    flooded[kind] = mean_stack_with(tours::All().floods.at(i));
  }
  return NameIntruders(mean_stack_with([] {}), flooded);
}

Findings JudgeNearFilter(const Samples& samples, Filter filter, const Capabilities& lbr) {
  const Findings findings = JudgeEdges(samples, tours::All().near, filter, lbr);
  return findings.empty() ? JudgeCrowding(samples, tours::All().near, filter, lbr) : findings;
}

PMUVET_CHECK(.id = "lbr.flow.edges",
             .rule =
                 "Every taken branch of a known loop is recorded with its source and target, "
                 "and nothing else is.",
             .source = kRecords, .remedy = kWrongProfiles, .kind = Kind::kLive,
             .needs = {needs::Lbr()}, .after = {"lbr.open.filters", "perfmon.sample.overflow"},
             .unit = "the LBR", .caught = {RigFault("lbr-records-nothing")}) {
  const Samples samples = RecordNearTour(check, kAny | kUser);
  check.Record("records", RecordsOf(samples).size());
  if (RecordsOf(samples).empty()) check.ReportUnusable();
  check.Report(JudgeEdges(samples, tours::All().near, kAny | kUser, CapabilitiesOf(check)));
}

PMUVET_CHECK(.id = "lbr.flow.order",
             .rule = "A stack lists the branches as they ran, newest first, each once.",
             .source = kRecords, .remedy = kWrongProfiles, .kind = Kind::kLive,
             .needs = {needs::Lbr()}, .after = {"lbr.flow.edges"},
             .caught = {RigFault("lbr-swaps-records")}) {
  const tours::Tour& tour = tours::All().near;
  const Links links = CountLinks(RecordNearTour(check, kAny | kUser, 3 * kSamples), tour);
  check.Record("links", links.total);
  check.Record("broken_links", links.broken);
  check.Record("doubled_newest", links.doubled_newest);
  check.Report(JudgeLinks(links, tour, check.tolerance("lbr.broken_links")));
}

PMUVET_CHECK(.id = "lbr.stack.depth",
             .rule = "A stack holds as many records as the kernel advertises, and never more.",
             .source = kRecords, .remedy = kWrongProfiles, .kind = Kind::kLive,
             .needs = {needs::Lbr()}, .after = {"lbr.flow.edges"},
             .caught = {RigFault("lbr-half-depth")}) {
  const Samples samples = RecordNearTour(check, kAny | kUser);
  check.Record("fullest", FullestStack(samples));
  check.Record("mean", fmt::format("{:.1f}", MeanStack(samples)));
  check.Report(JudgeDepth(samples, CapabilitiesOf(check).depth));
}

PMUVET_CHECK(.id = "lbr.stack.frozen",
             .rule = "Recording stops at an overflow, so the handler does not overwrite the stack.",
             .source = "Intel SDM vol. 3B, freezing LBR and performance counters on PMI",
             .remedy = "Stacks that include the kernel will show only the interrupt's handler.",
             .kind = Kind::kLive, .needs = {needs::Lbr(), needs::KernelCounting()},
             .after = {"lbr.flow.edges"}, .caught = {RigFault("lbr-never-freezes")}) {
  check.Report(JudgeFreeze(RecordNearTour(check, kAny | kUser | kKernel),
                           check.tolerance("lbr.overwritten_stacks")));
}

PMUVET_CHECK(.id = "lbr.filter.near",
             .rule =
                 "Each filter shows the near branches that it names, hides the others, and "
                 "leaves the whole stack to the wanted ones.",
             .source = kFilters, .remedy = kWrongProfiles, .kind = Kind::kLive,
             .needs = {needs::Lbr()}, .after = {"lbr.stack.depth", "lbr.type.saved"},
             .caught = {RigFault("lbr-filter-drops-indirect-calls")}) {
  const Capabilities lbr = CapabilitiesOf(check);
  const tours::Tour& tour = tours::All().near;
  const Sampler sampler(check, tour.run, kSamples);
  std::optional<std::string> intruders;  // looked for once
  for (const Filter kinds : {kAnyCall, kAnyReturn, kIndCall, kCall, kCond, kIndJump,
                             kCond | kIndCall, kAnyReturn | kIndJump}) {
    const Filter filter = kinds | kUser;
    const Samples samples = sampler.Record(filter);
    Findings findings = JudgeEdges(samples, tour, filter, lbr);
    if (findings.empty()) {
      findings = JudgeCrowding(samples, tour, filter, lbr);
      if (!findings.empty() && !intruders) {
        intruders = FindIntruders(check, filter);
        if (!intruders->empty()) findings.front().detail += ": " + *intruders;
      }
    }
    check.Report(findings);
  }
}

PMUVET_CHECK(.id = "lbr.filter.far",
             .rule =
                 "Far calls, returns and jumps, and IRET, have their types and pass the filters "
                 "that name them, and no others.",
             .source = "arch/x86/events/utils.c:decode_branch_type", .remedy = kWrongProfiles,
             .kind = Kind::kLive, .needs = {needs::Lbr()},
             .after = {"lbr.stack.depth", "lbr.type.saved"},
             .caught = {RigFault("lbr-drops-far-branches")}) {
  const Capabilities lbr = CapabilitiesOf(check);
  const tours::Tour& tour = tours::All().far;
  const Sampler sampler(check, tour.run, kSamples / 2);
  for (const Filter kinds : kKindFilters) {
    const Filter filter = kinds | kSaveType | kUser;
    const Samples samples = sampler.Record(filter);
    check.Report(JudgeEdges(samples, tour, filter, lbr));
    if (kinds == kAny) check.Report(JudgeTypes(samples, tour, filter, lbr));
  }
}

PMUVET_CHECK(.id = "lbr.filter.precise",
             .rule = "The branch stack of a precise sample is as complete and as well filtered.",
             .source = "arch/x86/events/intel/lbr.c:intel_pmu_store_pebs_lbrs",
             .remedy = kWrongProfiles, .kind = Kind::kLive, .needs = {needs::Lbr(), needs::Pebs()},
             .after = {"lbr.filter.near", "lbr.flow.order", "pebs.sample.count",
                       "perfmon.count.every_counter", "lbr.type.saved"},
             .caught = {RigFault("lbr-empty-in-pebs")}) {
  const Capabilities lbr = CapabilitiesOf(check);
  const tours::Tour& tour = tours::All().near;
  const Sampler sampler(check, tour.run, kSamples, Instructions(check).Precise(1));
  for (const Filter kinds : kKindFilters) {
    const Filter filter = kinds | kUser | (kinds == kAny ? kSaveType : 0);
    const Samples samples = sampler.Record(filter);
    const Findings findings = JudgeNearFilter(samples, filter, lbr);
    check.Report(findings);
    if (!findings.empty()) return;
    if (kinds != kAny) continue;
    check.Report(JudgeTypes(samples, tour, filter, lbr));
    check.Report(JudgeLinks(CountLinks(samples, tour), tour, check.tolerance("lbr.broken_links")));
  }
}

// The filter register of the check's CPU, while this thread records under `filter`.
std::uint64_t ReadControl(const Context& check, std::uint32_t msr, Filter filter) {
  const std::string device = fmt::format("/dev/cpu/{}/msr", check.cpu().number);
  const UniqueFd file(open(device.c_str(), O_RDONLY | O_CLOEXEC));
  const perf::Event event =
      OpenOrFail(perf::Event::Open(IdleEvent(check, filter)), "the filter " + Describe(filter));
  event.Enable();
  std::uint64_t value = 0;
  if (pread(file.get(), &value, sizeof value, msr) != sizeof value) {
    Block(fmt::format("cannot read MSR {:#x} from {}", msr, device));
  }
  if (!event.Read().ran_throughout()) throw Disturbed("something else holds the LBR");
  return value;
}

PMUVET_CHECK(.id = "lbr.filter.control",
             .rule = "While a filter is in force, its register holds the value that it calls for.",
             .source = "arch/x86/events/intel/lbr.c:intel_pmu_setup_hw_lbr_filter",
             .remedy =
                 "If lbr.filter.near fails too, the kernel sets the filter wrongly. If not, the "
                 "register does not read as it was written.",
             .kind = Kind::kLive, .needs = {needs::Lbr(), needs::Msrs()},
             .after = {"lbr.open.call_stack", "lbr.open.filters"},
             .caught = {RigFault("lbr-filter-misreads")}) {
  const Capabilities lbr = CapabilitiesOf(check);
  const std::uint32_t msr = lbr.architectural() ? 0x14ce : 0x1c8;
  std::vector<Filter> filters(kKindFilters.begin(), kKindFilters.end());
  if (lbr.call_stack) filters.push_back(kCallStack);
  // No kernel sets this one yet, so no value is known to work. lbr.filter.near reports that.
  if (lbr.map == FilterMap::kNhm) std::erase(filters, kCall);
  std::optional<Layer> layer;
  for (const Filter kinds : filters) {
    const Filter filter = kinds | kUser;
    const std::uint64_t wanted = ControlValue(lbr, filter), held = ReadControl(check, msr, filter);
    if (held != wanted && !layer && kinds != kCallStack) {
      const bool works = JudgeNearFilter(RecordNearTour(check, filter), filter, lbr).empty();
      layer = works ? Layer::kSilicon : Layer::kKernel;
    }
    check.Expect(held == wanted, {fmt::format("MSR {:#x} under {}", msr, Describe(filter)),
                                  Hex(wanted), Hex(held), layer.value_or(Layer::kKernel)});
  }
}

}  // namespace
}  // namespace pmuvet::lbr
