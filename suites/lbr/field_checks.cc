// What a record says beside its addresses.
#include <cerrno>

#include "fixtures/machine/fields.h"
#include "fixtures/measure/open.h"
#include "suites/common/driver_facts.h"
#include "suites/common/needs.h"
#include "suites/lbr/sampler.h"

namespace pmuvet::lbr {
namespace {

constexpr const char* kInfo = "Intel SDM vol. 3B, MSR_LBR_INFO_x and IA32_LBR_x_INFO";
constexpr const char* kErratum =
    "Tools that use this field will mislead. Update the microcode, and look for an LBR erratum.";

constexpr std::uint64_t kSamples = 24;

void ExpectTypes(Context& check, Filter filter) {
  const tours::Tour& tour = tours::All().near;
  const Capabilities lbr = CapabilitiesOf(check);
  const Samples samples = Sampler(check, tour.run, kSamples).Record(filter);
  check.Report(JudgeEdges(samples, tour, filter, lbr));
  check.Report(JudgeTypes(samples, tour, filter, lbr));
}

PMUVET_CHECK(.id = "lbr.type.saved", .rule = "On request, each record gives its branch's type.",
             .source = "arch/x86/events/intel/lbr.c:intel_pmu_lbr_filter",
             .remedy = "The kernel filters by these types, so its filters will be wrong too.",
             .kind = Kind::kLive, .needs = {needs::Lbr()}, .after = {"lbr.flow.edges"},
             .caught = {RigFault("lbr-wrong-type")}) {
  ExpectTypes(check, kAny | kSaveType | kUser);
}

PMUVET_CHECK(.id = "lbr.type.unasked",
             .rule =
                 "Unasked, a record gives no type, or on architectural LBR the right one, never "
                 "the hardware's code.",
             .source = "arch/x86/events/intel/lbr.c:intel_pmu_setup_hw_lbr_filter",
             .remedy = kDriverRemedy, .kind = Kind::kLive, .needs = {needs::Lbr()},
             .after = {"lbr.type.saved"}) {
  ExpectTypes(check, kAny | kUser);
}

PMUVET_CHECK(.id = "lbr.fields.mispredicts",
             .rule =
                 "A random branch is often flagged as mispredicted, and a loop's branch hardly "
                 "ever.",
             .source = kInfo, .remedy = kErratum, .kind = Kind::kLive, .needs = {needs::Lbr()},
             .after = {"lbr.flow.edges"}, .caught = {RigFault("lbr-never-mispredicts")}) {
  const Capabilities lbr = CapabilitiesOf(check);
  const tours::Tour& tour = tours::All().gamble;
  const Samples samples = Sampler(check, tour.run, 2 * kSamples).Record(kAny | kUser);
  const double random = MispredictedShare(samples, tour.edges[0]);
  if (!lbr.records_mispredicts.value_or(random > 0)) Skip("these records flag no mispredicts");
  check.Record("random", fmt::format("{:.3f}", random));
  check.Record("steady", fmt::format("{:.3f}", MispredictedShare(samples, tour.edges[1])));
  check.Report(JudgePredictionFlags(samples, lbr));
  check.Report(JudgeMispredicts(samples, tour, check.tolerance("lbr.random_mispredict_error"),
                                check.tolerance("lbr.steady_mispredicts")));
}

PMUVET_CHECK(.id = "lbr.fields.cycles",
             .rule =
                 "Twice the work between two branches gives twice the cycles, or none in a format "
                 "that has no counts.",
             .source = kInfo, .remedy = kErratum, .kind = Kind::kLive, .needs = {needs::Lbr()},
             .after = {"lbr.flow.edges"}, .caught = {RigFault("lbr-cycles-stuck")}) {
  const tours::Tour& tour = tours::All().timed;
  const Samples samples = Sampler(check, tour.run, kSamples).Record(kAny | kUser);
  check.Record("once", MedianCycles(samples, tour.edges[0]));
  check.Record("twice", MedianCycles(samples, tour.edges[1]));
  check.Report(
      JudgeCycles(samples, tour, CapabilitiesOf(check), check.tolerance("lbr.cycle_ratio_error")));
}

PMUVET_CHECK(.id = "lbr.fields.index",
             .rule =
                 "The top-of-stack index is in range, and plain user code sets no transaction, "
                 "privilege or reserved bits.",
             .source = "arch/x86/events/intel/lbr.c:intel_pmu_lbr_read_64", .remedy = kErratum,
             .kind = Kind::kLive, .needs = {needs::Lbr()}, .after = {"lbr.flow.edges"},
             .caught = {RigFault("lbr-top-out-of-range", "haswell")}) {
  Filter filter = kAny | kUser;
  for (const Filter later : {PERF_SAMPLE_BRANCH_HW_INDEX, PERF_SAMPLE_BRANCH_PRIV_SAVE}) {
    if (perf::OpenError(IdleEvent(check, filter | later)) != EINVAL) filter |= later;
  }
  check.Record("filter", Describe(filter));
  check.Report(JudgeIndexAndFlags(Sampler(check, tours::All().near.run, kSamples).Record(filter),
                                  CapabilitiesOf(check)));
}

Need LoggedCounters() {
  return {"counters in branch records", [](Context& check) {
            if (!IsSet(check.cpu(), "lbr.counters"_field)) Skip("this LBR logs no counters");
            if (CapabilitiesOf(check).logged_counters != 0) return;
            Skip("this kernel does not have PERF_SAMPLE_BRANCH_COUNTERS");
          }};
}

PMUVET_CHECK(.id = "lbr.fields.counters",
             .rule =
                 "Each record logs how often each counter of the group advanced since the record "
                 "before, up to 3.",
             .source = "arch/x86/events/intel/lbr.c:intel_pmu_lbr_counters_reorder",
             .remedy = kErratum, .kind = Kind::kLive, .needs = {needs::Lbr(), LoggedCounters()},
             .after = {"lbr.flow.edges", "lbr.open.counters"},
             .caught = {RigFault("lbr-counter-not-logged", "lunar-lake")}) {
  // All the tour's branches are taken, and dozens of instructions lie between them.
  constexpr std::array<std::pair<std::uint64_t, LoggedEvent>, 2> kEvents{
      {{0xc4, {"branches", 1}}, {0xc0, {"instructions", 3}}}};
  const tours::Tour& tour = tours::All().timed;
  const Sampler sampler(check, tour.run, kSamples);
  const std::size_t most = CapabilitiesOf(check).logged_counters;
  // Each counter gets each event, and the last group leaves some fields unused.
  for (const auto& [loggers, first] : {std::pair{most, 0U}, {most, 1U}, {1, 0U}}) {
    std::vector<perf::Attr> group{sampler.Event(kAny | kUser)};
    std::vector<LoggedEvent> logged;
    for (std::size_t i = 0; i < loggers; ++i) {
      const auto& [config, event] = kEvents.at((first + i) % kEvents.size());
      group.push_back(RawEvent(check, config).Branches(perf::kBranchCounters | kUser));
      logged.push_back(event);
    }
    check.Report(JudgeLoggedCounts(sampler.Record(group), tour, logged,
                                   check.tolerance("lbr.logged_count_error")));
  }
}

}  // namespace
}  // namespace pmuvet::lbr
