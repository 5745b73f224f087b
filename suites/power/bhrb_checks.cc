// The branch history rolling buffer: its filters, and what it records.
#include <cerrno>

#include "fixtures/measure/open.h"
#include "fixtures/measure/undisturbed.h"
#include "fixtures/support/text.h"
#include "suites/power/branch_records.h"
#include "suites/power/measure.h"
#include "suites/power/model.h"

namespace pmuvet::power {
namespace {

constexpr const char* kDriver = "Linux arch/powerpc/perf/core-book3s.c";
constexpr const char* kReader = "Linux arch/powerpc/perf/core-book3s.c, power_pmu_bhrb_read";
constexpr const char* kKernelRemedy = "Update the kernel, or report it to its maintainers.";
constexpr const char* kRecordsRemedy =
    "In a partition, check that the hypervisor grants the BHRB. Otherwise report it to the vendor.";

CodedEvent BranchEvent(std::uint64_t filter) {
  return {.code = kPmc5Instructions, .branch_filter = filter};
}

PMUVET_CHECK(.id = "power.bhrb.filters_accepted",
             .rule =
                 "The model's branch filters open, one at a time; any other, and any two "
                 "together, are refused with EOPNOTSUPP.",
             .source = kDriver, .remedy = kKernelRemedy, .kind = Kind::kLive) {
  CheckTrials(check, BranchFilterTrials(check));
}

PMUVET_CHECK(.id = "power.bhrb.filter_programmed",
             .rule =
                 "Each branch filter sets its mode in MMCRA, and under ISA 3.1 the buffer is "
                 "disabled unless an event asks for it.",
             .source = kDriver, .remedy = kKernelRemedy, .kind = Kind::kLive,
             .after = {"power.bhrb.filters_accepted", "power.sampling.one_per_period",
                       "power.regs.accepted_mask"}) {
  MmcrProbe probe(check);
  for (const BranchFilter& filter : kBranchFilters) {
    if (!ModelHasFilter(check, filter.name)) continue;
    probe.Hold({BranchEvent(filter.bits)}, Topic::kBranches,
               fmt::format("with the filter {}", filter.name));
  }
  probe.Hold({{kPmc5Instructions}}, Topic::kBranches, "without a branch stack");
}

PMUVET_CHECK(.id = "power.bhrb.filter_survives_marking",
             .rule = "A branch filter stays in MMCRA while a marked event is on the PMU.",
             .source = "Linux arch/powerpc/perf/core-book3s.c, power_pmu_enable",
             .remedy = "Do not rely on a branch filter while a marked event runs.",
             .kind = Kind::kLive, .needs = {BranchFilterNeed("any_call")},
             .after = {"power.bhrb.filter_programmed"}) {
  MmcrProbe(check).Hold({BranchEvent(PERF_SAMPLE_BRANCH_ANY_CALL), {kMarkedInstructions}},
                        Topic::kBranches, "with the filter any_call");
}

// Samples MMCRA under the filter `any`, after a second event has been opened and never enabled.
void CheckAfterSecondOpen(Context& check, const BranchFilter& second, int answer) {
  const CodedGroup running = {BranchEvent(PERF_SAMPLE_BRANCH_ANY)};
  const CountedLoop loop = AdditionLoop();
  perf::Attr attr = SamplingRegisters(AttrOf(running.front()), Bit(kMmcra));
  const SamplingPlan plan = PlanBurst(PaceOf(attr, loop.run), check.attempt());
  perf::Recorder recorder = OpenRecorder({attr.Sample(plan.period, 0)});

  // A context switch programs the filter anew and would hide the defect, so such a round is void.
  constexpr int kRounds = 16;
  for (int round = 0; round < kRounds; ++round) {
    RestBeforeBurst();
    std::optional<perf::ErrnoOr<perf::Event>> idle;
    const perf::Recording recording = RequireUndisturbed(recorder.Record([&] {
      idle.emplace(perf::Event::Open(IdleBranchEvent(second.bits)));
      recorder.group().leader().SetPeriod(plan.period);  // stops and restarts the PMU
      loop.run(plan.passes);
    }));
    if (idle &&
        !check.ExpectEq("open", ErrnoName(answer), ErrnoName(idle->error()), Layer::kKernel)) {
      return;
    }
    if (recording.context_switches != 0) continue;
    const Samples samples = Interrupting(recording.records.samples, loop.code);
    const std::vector<MmcrField> fields = ExpectedMmcrs(running, MmcrRulesOf(check));
    for (const Topic topic : {Topic::kBranches, Topic::kMarking}) {
      check.Report(
          JudgeMmcrs(Select(fields, topic, Bit(kMmcra)), samples,
                     fmt::format("the filter any, after another event asked for {}", second.name)));
    }
    return;
  }
  throw Disturbed("the thread was switched out in every round");
}

PMUVET_CHECK(.id = "power.bhrb.filter_survives_second_event",
             .rule =
                 "Opening a second branch event, without enabling it, leaves a running event's "
                 "filter alone.",
             .source = "Linux arch/powerpc/perf/core-book3s.c, power_pmu_event_init",
             .remedy = "Let only one program at a time sample branches on this kernel.",
             .kind = Kind::kLive, .needs = {BranchFilterNeed("any_call")},
             .after = {"power.bhrb.filter_programmed"}) {
  CheckAfterSecondOpen(check, {"any_call", PERF_SAMPLE_BRANCH_ANY_CALL}, 0);
}

PMUVET_CHECK(.id = "power.bhrb.filter_survives_refusal",
             .rule = "A branch filter that is refused leaves a running event's MMCRA alone.",
             .source = "Linux commit 3202e35ec1c8", .remedy = kKernelRemedy, .kind = Kind::kLive,
             .needs = {BranchFilterNeed("any")}, .after = {"power.bhrb.filter_programmed"}) {
  CheckAfterSecondOpen(check, {"any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN}, EOPNOTSUPP);
}

PMUVET_CHECK(.id = "power.bhrb.filters_not_mixed",
             .rule =
                 "Two events with different branch filters never run together, since MMCRA "
                 "holds only one.",
             .source = "Linux arch/powerpc/perf/core-book3s.c, power_pmu_add",
             .remedy = "Give all events that sample branches at one time the same filter.",
             .kind = Kind::kLive, .needs = {BranchFilterNeed("any_call")},
             .after = {"power.bhrb.filter_programmed"}) {
  const CodedGroup group = {
      BranchEvent(PERF_SAMPLE_BRANCH_ANY),
      {.code = OnPmc(1, kAnyInstructions), .branch_filter = PERF_SAMPLE_BRANCH_ANY_CALL}};
  const CountedLoop loop = AdditionLoop();
  Attrs attrs = AttrsOf(group);
  // Each of the two interrupts, so each gets half of the budget.
  const SamplingPlan plan = Plan(PaceOf(attrs.front(), loop.run), 4, check.attempt() + 1);
  for (perf::Attr& attr : attrs) attr.Sample(plan.period, 0).InterruptRegisters(Bit(kMmcra));

  // A kernel may refuse the group, or never schedule it.
  perf::ErrnoOr<perf::Recorder> recorder = perf::Recorder::Open(attrs);
  check.Record("open", ErrnoName(recorder.error()));
  if (recorder.error() == EINVAL || recorder.error() == EOPNOTSUPP) return check.Report({});
  const perf::Recording recording = RequireUndisturbed(
      OpenOrFail(std::move(recorder), Describe(group)).Record([&] { loop.run(plan.passes); }),
      {.multiplexing = true});
  if (recording.reading.time_running == recording.reading.time_enabled) {
    check.Expect(!recording.records.samples.empty(), {"samples", "some", "none", Layer::kKernel,
                                                      "the group was on the PMU throughout"});
  }
  for (std::size_t member = 0; member < group.size(); ++member) {
    check.Report(JudgeMmcrs(
        Select(ExpectedMmcrs({group[member]}, MmcrRulesOf(check)), Topic::kBranches, Bit(kMmcra)),
        WithRegisters(recording.records.SamplesOf(recording.ids.at(member))),
        fmt::format("event {} of a group with the filters any and any_call", member + 1)));
  }
}

void CheckRecords(Context& check, std::uint64_t filter) {
  const BranchLoop loop = MixedBranchLoop();
  const perf::Attr attr = SamplingRegisters(AttrOf(BranchEvent(filter)), 0);
  const Samples samples = Interrupting(SampleLoop(check, {attr}, loop.run, 50).samples, loop.code);
  std::size_t records = 0;
  for (const perf::Sample& sample : samples) records += sample.branches.size();
  check.Record("samples", samples.size());
  check.Record("records", records);
  check.Report(JudgeBranchRecords(loop, samples,
                                  {.filter = filter,
                                   .slots = check.expected("power.bhrb.slots").number(),
                                   .unfilled_slots = check.tolerance("power.bhrb.unfilled_slots"),
                                   .gaps = check.tolerance("power.bhrb.gaps")}));
}

PMUVET_CHECK(.id = "power.bhrb.records_any",
             .rule =
                 "Unfiltered, the buffer fills with the taken branches of a labelled loop, "
                 "newest first, each with its target.",
             .source = kReader, .remedy = kRecordsRemedy, .kind = Kind::kLive,
             .needs = {BranchFilterNeed("any")}, .after = {"power.bhrb.filter_programmed"}) {
  CheckRecords(check, PERF_SAMPLE_BRANCH_ANY);
}

PMUVET_CHECK(.id = "power.bhrb.records_calls",
             .rule = "Under any_call, the buffer holds the loop's direct and indirect calls alone.",
             .source = kReader, .remedy = kRecordsRemedy, .kind = Kind::kLive,
             .needs = {BranchFilterNeed("any_call")}, .after = {"power.bhrb.records_any"}) {
  CheckRecords(check, PERF_SAMPLE_BRANCH_ANY_CALL);
}

PMUVET_CHECK(.id = "power.bhrb.records_conditional",
             .rule = "Under cond, the buffer holds the loop's taken conditional branches alone.",
             .source = kReader, .remedy = kRecordsRemedy, .kind = Kind::kLive,
             .needs = {BranchFilterNeed("cond")}, .after = {"power.bhrb.records_any"}) {
  CheckRecords(check, PERF_SAMPLE_BRANCH_COND);
}

PMUVET_CHECK(.id = "power.bhrb.records_indirect_calls",
             .rule = "Under ind_call, the buffer holds the loop's indirect call alone.",
             .source = "Linux arch/powerpc/perf/power10-pmu.c, power10_bhrb_filter_map",
             .remedy =
                 "If a real processor records returns and jumps here, Linux maps ind_call to "
                 "the wrong mode: report it to the kernel's maintainers.",
             .kind = Kind::kLive, .needs = {BranchFilterNeed("ind_call")},
             .after = {"power.bhrb.records_any"}) {
  CheckRecords(check, PERF_SAMPLE_BRANCH_IND_CALL);
}

}  // namespace
}  // namespace pmuvet::power
