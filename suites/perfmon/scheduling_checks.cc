// How the kernel shares counters between groups, and between the core types of a hybrid part.
#include "fixtures/machine/identity.h"
#include "fixtures/measure/open.h"
#include "fixtures/support/text.h"
#include "suites/perfmon/counter_set.h"
#include "suites/perfmon/live_oracles.h"

namespace pmuvet::perfmon {
namespace {

constexpr std::uint64_t kMillisecond = 1'000'000;

Rotation Compete(const std::vector<perf::Attr>& attrs, std::uint64_t passes) {
  const perf::Group first = OpenOrFail(perf::Group::Open(attrs), "instructions");
  const perf::Group second = OpenOrFail(perf::Group::Open(attrs), "instructions");
  const CountedLoop loop = PlainLoop();
  first.Enable();
  second.Enable();
  loop.run(passes);
  second.Disable();
  first.Disable();
  return {passes * loop.instructions, first.Read(), second.Read()};
}

// Lengthens the loop until it spans several turns, or until it is plain that none will come.
Rotation CompeteForTurns(const Context& check, const std::vector<perf::Attr>& attrs) {
  const std::string stated = check.core_pmu().Read("perf_event_mux_interval_ms").value_or("");
  constexpr std::uint64_t kSlowestTickMs = 10;
  const std::uint64_t turn_ms = ParseNumber(stated).value_or(kSlowestTickMs);
  if (turn_ms > 1000) Block("perf_event_mux_interval_ms is over a second; lower it");
  const std::uint64_t enough = 8 * turn_ms * kMillisecond;
  const std::uint64_t patience = enough + 2000 * kMillisecond;
  for (std::uint64_t passes = 1 << 17;; passes *= 2) {
    Rotation rotation = Compete(attrs, passes);
    const std::uint64_t elapsed = rotation.second.time_enabled;
    if (elapsed >= (rotation.both_counted() ? enough : patience)) return rotation;
  }
}

PMUVET_CHECK(.id = "perfmon.multiplex.conserves_counts",
             .rule =
                 "Two groups that each need every counter take turns, and their counts add up "
                 "to the known loop.",
             .source = "Linux kernel/events/core.c:perf_rotate_context",
             .remedy =
                 "Scaled counts will be wrong: ask for no more events than there are counters.",
             .kind = Kind::kLive, .after = {"perfmon.width.carry", "perfmon.filter.user_only"},
             .caught = {RigFault("counter-jumps-on-rotation")}) {
  const perf::Attr attr = AttrOf(check, kInstructions);
  const std::vector<perf::Attr> attrs(CounterSet(attr, kInstructions.name).size(), attr);
  const Tolerance share = check.tolerance("perfmon.multiplex_error");
  const std::vector<bool> sound = SoundCounters(check);
  Rotation rotation = CompeteForTurns(check, attrs);
  rotation.first.values = OfSound(sound, rotation.first.values);
  rotation.second.values = OfSound(sound, rotation.second.values);
  if (rotation.IdleShare() > share.bound / 4) {
    throw Disturbed("another program's events took turns on the counters");
  }
  check.Record("instructions", rotation.instructions);
  check.Record("first_count", rotation.first.count());
  check.Record("second_count", rotation.second.count());
  check.Record("first_running_ns", rotation.first.time_running);
  check.Record("second_running_ns", rotation.second.time_running);
  check.Report(JudgeRotation(rotation, share));
}

PMUVET_CHECK(.id = "perfmon.hybrid.routing",
             .rule =
                 "An event of another core type's PMU never runs on this core type, and cannot "
                 "be bound to its CPUs or join its groups.",
             .source = "Linux arch/x86/events/core.c:x86_pmu_event_init",
             .remedy = "Use a kernel that knows this model's core types.", .kind = Kind::kLive,
             .after = {"perfmon.driver.knows_model", "perfmon.count.instructions"}) {
  const int cpu = check.cpu().number;
  const std::string own = CorePmuName(check.system(), cpu);
  std::vector<std::string> others;
  for (const auto& [name, files] : check.system().pmus) {
    if (!name.starts_with("cpu_") || name == own || files.Read("cpus").value_or("").empty()) {
      continue;
    }
    others.push_back(name);
    const auto foreign = perf::Attr::Hardware(kInstructions.generic, PmuType(files));
    const perf::Group on_thread = OpenOrFail(perf::Group::Open({foreign}), name + " instructions");
    check.Report(JudgeForeignEvent(
        {.pmu = name,
         .cpu = cpu,
         .on_thread = perf::Count(on_thread, [] { PlainLoop().run(1000); }).reading,
         .bound_error = perf::OpenError(foreign, {.cpu = cpu}),
         .mixed_error = perf::Group::Open({AttrOf(check, kInstructions), foreign}).error()}));
  }
  if (others.empty()) Skip("the machine has one core type");
  check.Record("other_pmus", Join(others, " "));
}

}  // namespace
}  // namespace pmuvet::perfmon
