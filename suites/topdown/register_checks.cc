// The slots counter and PERF_METRICS across context switches and reads.
#include <sched.h>

#include <chrono>

#include "fixtures/measure/open.h"
#include "fixtures/measure/undisturbed.h"
#include "fixtures/perf/recorder.h"
#include "fixtures/perf/user_page.h"
#include "suites/common/needs.h"
#include "suites/topdown/meter.h"
#include "suites/topdown/oracles.h"
#include "suites/topdown/partner.h"

namespace pmuvet::topdown {
namespace {

constexpr const char* kRemedy =
    "Trust only system-wide topdown counts that are read once. In a guest, check that the "
    "hypervisor passes on writes to PERF_METRICS and fixed counter 3.";

// The retiring slots of the additions are known, so they show slots that were lost or are foreign.
Findings JudgeAdditions(const Context& check, const Breakdown& run, const std::string& cause) {
  return JudgeRetiringAndSum(run, cause, check.tolerance("topdown.retiring_error"),
                             check.tolerance("topdown.sum_error"));
}

Breakdown AdditionsAround(const Context& check, const std::string& what,
                          const std::function<void()>& pause) {
  constexpr std::uint64_t kPauses = 10;
  const Workload additions = WorkloadFor(kRetiring);
  const perf::Recording recording = RequireUndisturbed(perf::Count(OpenMetricsGroup(check), [&] {
    for (std::uint64_t i = 0; i < kPauses; ++i) {
      additions.loop(additions.passes / kPauses);
      pause();
    }
  }));
  return BreakdownOf("additions between " + what, recording.reading, recording.context_switches);
}

PMUVET_CHECK(.id = "topdown.switch.keeps_counts",
             .rule =
                 "A thread's slots and metrics survive its sleeps, and take in nothing from "
                 "another thread that counts them too.",
             .source = "Linux arch/x86/events/intel/core.c:icl_set_topdown_event_period",
             .remedy = kRemedy, .kind = Kind::kLive, .needs = {needs::TopdownMetrics()},
             .after = {"topdown.retiring.matches_instructions"},
             .caught = {RigFault("metrics-not-restored")}) {
  Partner partner([] { Multiplications().loop(2000); });
  const perf::Group partners = OpenMetricsGroup(check, {.pid = partner.tid()});
  partners.Enable();
  const Breakdown beside =
      AdditionsAround(check, "another thread's turns", [&] { partner.TakeTurn(); });
  check.Record("partner_slots", partners.Read().count());
  const Breakdown alone = AdditionsAround(
      check, "sleeps", [] { std::this_thread::sleep_for(std::chrono::milliseconds(1)); });
  check.Record("slots_per_instruction_beside", beside.metrics[kRetiring] / beside.instructions);
  check.Record("slots_per_instruction_alone", alone.metrics[kRetiring] / alone.instructions);

  const std::string cause = "slots and metrics are not restored after a context switch";
  const Findings findings = JudgeAdditions(check, beside, cause);
  check.Report(findings.empty() ? JudgeAdditions(check, alone, cause) : findings);
}

PMUVET_CHECK(.id = "topdown.read.starts_afresh",
             .rule = "After a read() of a running group, the metrics hold nothing from before it.",
             .source = "Linux arch/x86/events/intel/core.c:intel_update_topdown_event",
             .remedy = kRemedy, .kind = Kind::kLive, .needs = {needs::TopdownMetrics()},
             .after = {"topdown.switch.keeps_counts"},
             .caught = {RigFault("metrics-not-cleared")}) {
  // A context switch clears the registers too, and could hide the fault, or most of it, in one
  // round.
  constexpr int kRounds = 3;
  const perf::Group group = OpenMetricsGroup(check);
  group.Enable();
  Findings findings;
  for (int round = 0; round < kRounds; ++round) {
    Multiplications().Run();
    const std::uint64_t earlier = perf::ContextSwitches();
    const perf::Reading before = group.Read();
    WorkloadFor(kRetiring).Run();
    const perf::Reading after = group.Read();
    const Breakdown run =
        BreakdownOf("additions after a read()", after, perf::ContextSwitches() - earlier, before);
    check.Record("slots_per_instruction", run.metrics[kRetiring] / run.instructions);
    Findings missed = JudgeAdditions(check, run, "the registers are not cleared by a read");
    if (missed.empty()) continue;
    findings = std::move(missed);
    if (!findings.front().unconfirmed) break;
  }
  check.Report(findings);
}

// Nothing if the thread was switched out, which zeroes the registers.
std::optional<DirectReads> ReadDirectly(const perf::Group& group,
                                        const std::vector<perf::Ring>& pages,
                                        std::uint64_t passes) {
  const auto view = [&](std::size_t member) { return perf::ReadUserPage(pages[member].page()); };
  const auto loop = Multiplications().loop;
  DirectReads reads{.slots_index = view(0).index};
  for (std::size_t i = 1; i < pages.size(); ++i) reads.metric_indexes.push_back(view(i).index);

  sched_yield();  // for a whole time slice
  const std::uint64_t switches = perf::ContextSwitches();
  const std::uint64_t before = group.Read().count();
  loop(passes);
  reads.slots_midway = view(0).counter.value_or(0);
  loop(passes);
  reads.slots_at_end = view(0).counter.value_or(0);
  reads.metrics_at_end = view(1).counter.value_or(0);
  reads.slots_by_read = group.Read().count() - before;
  reads.slots_after_read = view(0).counter.value_or(0);
  return perf::ContextSwitches() == switches ? std::optional(reads) : std::nullopt;
}

PMUVET_CHECK(.id = "topdown.rdpmc.reads_registers",
             .rule =
                 "RDPMC gives the slots since the last read(), and for every metric the whole "
                 "register, whose level-1 bytes add up to 255.",
             .source = "Linux arch/x86/events/core.c:x86_pmu_event_idx",
             .remedy = "Have programs use read() for topdown on this machine.", .kind = Kind::kLive,
             .needs = {needs::TopdownMetrics()},
             .after = {"topdown.read.starts_afresh", "perfmon.rdpmc.matches_read"},
             .caught = {RigFault("metrics-rdpmc-zero")}) {
  std::vector<perf::Attr> attrs = SlotsAndMetrics(check);
  attrs.front().Pinned();
  const perf::Group group = OpenOrFail(perf::Group::Open(attrs), "slots and the listed metrics");
  std::vector<perf::Ring> pages;
  for (const perf::Event& event : group.events()) {
    pages.push_back(OpenOrFail(perf::Ring::Map(event, 0), "a topdown event"));
  }
  if (!perf::ReadUserPage(pages.front().page()).can_rdpmc) Skip("RDPMC is switched off");
  group.Enable();

  const std::uint64_t passes = 4096 >> check.attempt();
  ReadDirectly(group, pages, passes);  // warms the code between the loops
  constexpr int kTries = 8;
  for (int i = 0; i < kTries; ++i) {
    const std::optional<DirectReads> reads = ReadDirectly(group, pages, passes);
    if (!reads) continue;
    check.Record("slots", reads->slots_at_end);
    check.Record("metrics", fmt::format("{:#018x}", reads->metrics_at_end));
    return check.Report(JudgeDirectReads(*reads, check.tolerance("topdown.sum_error")));
  }
  throw Disturbed("the thread was switched out; something else runs on this CPU");
}

}  // namespace
}  // namespace pmuvet::topdown
