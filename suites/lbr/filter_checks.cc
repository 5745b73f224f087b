// Which branches are recorded, in what order, and under which filter.
#include "fixtures/check/suspects.h"
#include "suites/common/live_msrs.h"
#include "suites/lbr/sampler.h"

namespace pmuvet::lbr {
namespace {

constexpr const char* kRecords = "Intel SDM vol. 3B, last branch recording";
constexpr const char* kFilters = "Intel SDM vol. 3B, MSR_LBR_SELECT and IA32_LBR_CTL";
constexpr const char* kWrongProfiles =
    "Profiles and feedback-directed builds from this machine will be wrong. In a guest, check that "
    "nothing on the host uses the LBR.";

const Workload& Near() { return branches::All().near; }

void ExpectInOrder(const Context& check, const Links& links) {
  const auto at = [](const Branch& record) {
    return Locate(Near(), record.from) + " -> " + Locate(Near(), record.to);
  };
  const auto [older, newer] = links.broken.empty() ? std::pair<Branch, Branch>() : links.broken[0];
  EXPECT_THAT(Share(links.broken.size(), links.total), IsRare(check.tolerance("lbr.broken_links")))
      << As{"out_of_order", "records out of order",
            fmt::format("of {} pairs; first, {} came after {}", links.total, at(newer), at(older))};
}

// The kernel drops what the hardware lets through by mistake, so that shows only as lost room.
bool HasRoom(const Stacks& stacks, const Capabilities& lbr) {
  return !FiltersExactly(lbr, stacks.filter) || stacks.Fullest() >= lbr.depth;
}

void ExpectRoom(const Stacks& stacks, const Capabilities& lbr, const std::string& intruders = "") {
  EXPECT_THAT(HasRoom(stacks, lbr),
              IsTrue(std::to_string(lbr.depth), std::to_string(stacks.Fullest())))
      << As{"crowded", "records in the fullest stack under " + Describe(stacks.filter),
            "the hardware records unwanted branches, which the kernel then drops" + intruders};
}

// The kinds that the filter excludes, and whose flood still at least halves the mean stack.
std::string FindIntruders(Context& check, Filter filter) {
  const auto mean_stack_with = [&](void (*flood)()) {
    const auto loop = [flood](std::uint64_t passes) {
      for (; passes != 0; --passes) {
        Near().run(1);
        flood();
      }
    };
    return SampleStacks(check, loop, filter).MeanSize();
  };
  const double unflooded = mean_stack_with([] {});
  std::string names;
  for (std::size_t i = 0; i < branches::kOrdinaryKinds; ++i) {
    const auto kind = static_cast<branches::Kind>(i);
    if (PresenceOf(kind, filter) == Presence::kForbidden &&
        2 * mean_stack_with(branches::All().floods.at(i)) < unflooded) {
      names += (names.empty() ? ": " : ", ") + Name(kind);
    }
  }
  return names;
}

PMUVET_CHECK(.id = "lbr.flow.edges",
             .rule =
                 "Every taken branch of a known loop is recorded with its source and target, "
                 "and nothing else is.",
             .source = kRecords, .remedy = kWrongProfiles, .kind = Kind::kLive,
             .needs = {needs::Lbr()}, .after = {"lbr.open.filters", "perfmon.sample.overflow"},
             .unit = "the LBR", .caught = {RigFault("lbr-records-nothing")}) {
  const Stacks stacks = SampleStacks(check, Near().run, kAny | kUser);
  check.Record("records", stacks.Records().size());
  if (stacks.Records().empty()) check.ReportUnusable();
  check.Report(WrongEdges(stacks, Near(), CapabilitiesOf(check)));
}

PMUVET_CHECK(.id = "lbr.flow.order",
             .rule = "A stack lists the branches as they ran, newest first, each once.",
             .source = kRecords, .remedy = kWrongProfiles, .kind = Kind::kLive,
             .needs = {needs::Lbr()}, .after = {"lbr.flow.edges"},
             .caught = {RigFault("lbr-swaps-records")}) {
  const Links links =
      CountLinks(SampleStacks(check, Near().run, kAny | kUser, {3 * kSamples}), Near());
  check.Record("links", links.total);
  check.Record("broken_links", links.broken.size());
  check.Record("doubled_newest", links.doubled_newest);
  ExpectInOrder(check, links);
}

PMUVET_CHECK(.id = "lbr.stack.depth",
             .rule = "A stack holds as many records as the kernel advertises, and never more.",
             .source = kRecords, .remedy = kWrongProfiles, .kind = Kind::kLive,
             .needs = {needs::Lbr()}, .after = {"lbr.flow.edges"},
             .caught = {RigFault("lbr-half-depth")}) {
  const std::size_t depth = CapabilitiesOf(check).depth;
  const Stacks stacks = SampleStacks(check, Near().run, kAny | kUser);
  check.Record("fullest", stacks.Fullest());
  check.Record("mean", fmt::format("{:.1f}", stacks.MeanSize()));
  ASSERT_THAT(stacks.Longest(), IsAtMost(depth))
      << As{"too_deep", "records in the longest stack", "against caps/branches", Layer::kKernel};
  EXPECT_THAT(stacks.Fullest(), Is(depth))
      << As{"never_full", "records in the fullest stack",
            fmt::format("of {} stacks, against caps/branches", stacks.samples.size())};
}

PMUVET_CHECK(.id = "lbr.stack.frozen",
             .rule = "Recording stops at an overflow, so the handler does not overwrite the stack.",
             .source = "Intel SDM vol. 3B, freezing LBR and performance counters on PMI",
             .remedy = "Stacks that include the kernel will show only the interrupt's handler.",
             .kind = Kind::kLive, .needs = {needs::Lbr(), needs::KernelCounting()},
             .after = {"lbr.flow.edges"}, .caught = {RigFault("lbr-never-freezes")}) {
  const Stacks stacks = SampleStacks(check, Near().run, kAny | kUser | kKernel);
  EXPECT_THAT(stacks.OverwrittenShare(), IsRare(check.tolerance("lbr.overwritten_stacks")))
      << As{"overwritten", "user-mode samples without a user-mode branch",
            "the interrupt's handler overwrote them: DEBUGCTL's FREEZE_LBRS_ON_PMI has no effect"};
}

PMUVET_CHECK(.id = "lbr.filter.near",
             .rule =
                 "Each filter shows the near branches that it names, hides the others, and "
                 "leaves the whole stack to the wanted ones.",
             .source = kFilters, .remedy = kWrongProfiles, .kind = Kind::kLive,
             .needs = {needs::Lbr()}, .after = {"lbr.stack.depth", "lbr.type.saved"},
             .caught = {RigFault("lbr-filter-drops-indirect-calls")}) {
  const Capabilities lbr = CapabilitiesOf(check);
  bool flooded = false;  // that takes long, so it is done once
  for (const Filter kinds : {kAnyCall, kAnyReturn, kIndCall, kCall, kCond, kIndJump,
                             kCond | kIndCall, kAnyReturn | kIndJump}) {
    const Stacks stacks = SampleStacks(check, Near().run, kinds | kUser);
    const Findings wrong = WrongEdges(stacks, Near(), lbr);
    check.Report(wrong);
    if (!wrong.empty()) continue;
    const bool flood = !HasRoom(stacks, lbr) && !std::exchange(flooded, true);
    ExpectRoom(stacks, lbr, flood ? FindIntruders(check, stacks.filter) : "");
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
  const Workload& far = branches::All().far;
  for (const Filter kinds : kKindFilters) {
    const Stacks stacks = SampleStacks(check, far.run, kinds | kSaveType | kUser, {kSamples / 2});
    check.Report(WrongEdges(stacks, far, lbr));
    if (kinds == kAny) ExpectTypes(stacks, far, lbr);
    // Most filters let all four into the hardware, so the kernel drops several in a row.
    EXPECT_THAT(stacks, NoRecord(HasNoSource))
        << As{"no_source", "records without a source under " + Describe(stacks.filter),
              "the kernel left a record that it had dropped", Layer::kKernel};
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
  const Sampling precise{.group = {Instructions(check).Precise(1)}};
  for (const Filter kinds : kKindFilters) {
    const Filter filter = kinds | kUser | (kinds == kAny ? kSaveType : 0);
    const Stacks stacks = SampleStacks(check, Near().run, filter, precise);
    const Findings wrong = WrongEdges(stacks, Near(), lbr);
    if (!wrong.empty()) return check.Report(wrong);
    ExpectRoom(stacks, lbr);
    if (!HasRoom(stacks, lbr)) return;
    if (kinds != kAny) continue;
    ExpectTypes(stacks, Near(), lbr);
    ExpectInOrder(check, CountLinks(stacks, Near()));
  }
}

// The filter register of the check's CPU, while this thread records under `filter`.
std::uint64_t ReadControl(const Context& check, std::uint32_t msr, Filter filter) {
  const LiveMsrs msrs(check.cpu().number);
  const perf::Event event =
      OpenOrFail(perf::Event::Open(IdleEvent(check, filter)), "the filter " + Describe(filter));
  event.Enable();
  const std::uint64_t value = msrs.Read(msr);
  if (!event.Read().ran_throughout()) throw Disturbed("something else holds the LBR");
  return value;
}

PMUVET_CHECK(.id = "lbr.filter.control",
             .rule = "While a filter is in force, its register holds the value that it calls for.",
             .source = "arch/x86/events/intel/lbr.c:intel_pmu_setup_hw_lbr_filter",
             .remedy = "Do not rely on branch filters on this machine.", .kind = Kind::kLive,
             .needs = {needs::Lbr(), needs::Msrs()},
             .after = {"lbr.open.call_stack", "lbr.open.filters"},
             .caught = {RigFault("lbr-filter-misreads")}) {
  const Capabilities lbr = CapabilitiesOf(check);
  const std::uint32_t msr = lbr.architectural() ? 0x14ce : 0x1c8;
  std::vector<Filter> filters(kKindFilters.begin(), kKindFilters.end());
  if (lbr.call_stack) filters.push_back(kCallStack);
  // No kernel sets this one yet, so no value is known to work. lbr.filter.near reports that.
  if (lbr.map == FilterMap::kNhm) std::erase(filters, kCall);
  // A call stack cannot be tried as simply as the other filters.
  As as{.code = "register_value",
        .suspects = {Layer::kKernel, Layer::kSilicon},
        .narrowed_by = "the other filters read back rightly"};
  bool tried = false;
  for (const Filter kinds : filters) {
    const Filter filter = kinds | kUser;
    const std::uint64_t wanted = ControlValue(lbr, filter), held = ReadControl(check, msr, filter);
    if (held != wanted && kinds != kCallStack && !std::exchange(tried, true)) {
      const Stacks stacks = SampleStacks(check, Near().run, filter);
      const bool works = WrongEdges(stacks, Near(), lbr).empty() && HasRoom(stacks, lbr);
      as.suspects = works ? Suspects{Layer::kSilicon, Layer::kKernel} : Suspects{Layer::kKernel};
      as.narrowed_by = works ? "the filter works all the same" : "the filter acts as it reads";
    }
    as.what = fmt::format("MSR {:#x} under {}", msr, Describe(filter));
    EXPECT_THAT(held, Is(wanted).InHex()) << as;
  }
}

}  // namespace
}  // namespace pmuvet::lbr
