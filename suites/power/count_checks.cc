// Whether the counters count a loop of known length.
#include <algorithm>
#include <limits>

#include "fixtures/measure/open.h"
#include "fixtures/measure/undisturbed.h"
#include "fixtures/support/text.h"
#include "suites/common/needs.h"
#include "suites/power/count_oracles.h"
#include "suites/power/measure.h"

namespace pmuvet::power {
namespace {

constexpr const char* kCounting = "Linux arch/powerpc/perf/core-book3s.c, power_pmu_read";
constexpr const char* kFreezing = "Linux arch/powerpc/perf/isa207-common.c, isa207_compute_mmcr";
constexpr const char* kRemedy =
    "Run it again on an idle CPU. If the count stays wrong, report it to the vendor.";
constexpr const char* kExact = "power.count.instructions_exact";
constexpr int kRuns = 8;

// The least count of some runs. An interrupt can only add to one.
std::uint64_t LeastCount(Context& check, const perf::Attr& event, const CountedLoop& loop,
                         std::uint64_t passes, int runs) {
  perf::Recorder counter = OpenRecorder({event});
  std::uint64_t least = std::numeric_limits<std::uint64_t>::max();
  for (int run = 0; run < runs; ++run) {
    least = std::min(least, check.Retry([&] {
      return RequireUndisturbed(counter.Record([&] { loop.run(passes); })).reading.count();
    }));
  }
  return least;
}

// Starting and stopping cost the same around a single pass, so that run is taken off.
void CheckInstructions(Context& check, std::uint64_t code, const CountedLoop& loop,
                       std::uint64_t passes, int runs, const char* tolerance, double unit) {
  const perf::Attr event = AttrOf({code});
  const std::uint64_t overhead = LeastCount(check, event, loop, 1, kRuns);
  const auto observed =
      static_cast<std::int64_t>(LeastCount(check, event, loop, passes + 1, runs) - overhead);
  const std::uint64_t expected = passes * loop.instructions;
  check.Record(fmt::format("{} of {}", Hex(code), expected), observed);
  check.Report(JudgeCount("instructions", expected, observed, check.tolerance(tolerance), unit,
                          "event " + Hex(code)));
}

PMUVET_CHECK(.id = kExact,
             .rule = "Each of PMC1 to PMC5 counts exactly the instructions of a short loop.",
             .source = kCounting, .remedy = kRemedy, .kind = Kind::kLive) {
  constexpr std::uint64_t kPasses = 4000;  // a million instructions, mostly between two ticks
  for (unsigned pmc = 1; pmc <= kProgrammableCounters + 1; ++pmc) {
    CheckInstructions(
        check, pmc <= kProgrammableCounters ? OnPmc(pmc, kAnyInstructions) : kPmc5Instructions,
        AdditionLoop(), kPasses, kRuns, "power.count.short_loop", kPartsPerMillion);
  }
}

PMUVET_CHECK(.id = "power.count.instructions_across_interrupts",
             .rule = "The count stays exact over a loop that timer ticks interrupt.",
             .source = kCounting, .remedy = kRemedy, .kind = Kind::kLive, .after = {kExact}) {
  for (const std::uint64_t code : {OnPmc(1, kAnyInstructions), kPmc5Instructions}) {
    CheckInstructions(check, code, AdditionLoop(), 250'000, 1, "power.count.long_loop",
                      kPartsPerMillion);
  }
}

PMUVET_CHECK(.id = "power.count.past_32_bits",
             .rule = "A count goes on past the 32 bits of its counter.",
             .source = "Linux arch/powerpc/perf/core-book3s.c, record_and_restart",
             .remedy =
                 "A count that is 2^31 or 2^32 short has lost an overflow interrupt: check "
                 "the kernel log, and the hypervisor.",
             .kind = Kind::kLive, .needs = {needs::LongRun()}, .after = {kExact}) {
  const CountedLoop loop = AdditionLoop();
  const std::uint64_t passes = (Bit(32) + Bit(27)) / loop.instructions;
  CheckInstructions(check, kPmc5Instructions, loop, passes, 1, "power.count.past_32_bits",
                    kPercent);
}

PMUVET_CHECK(.id = "power.count.period_change",
             .rule = "Changing the period of a running event adds nothing to its count.",
             .source = "Linux arch/powerpc/perf/core-book3s.c, power_pmu_start",
             .remedy = "Disable an event around PERF_EVENT_IOC_PERIOD if its count matters.",
             .kind = Kind::kLive, .after = {kExact}) {
  constexpr std::uint64_t kPeriod = 1'000'000'000;  // far more than the loop counts
  constexpr std::uint64_t kPassesEachSide = 20'000;
  const CountedLoop loop = AdditionLoop();
  perf::Recorder recorder =
      OpenRecorder({AttrOf({kPmc5Instructions}).Sample(kPeriod, PERF_SAMPLE_TID)});
  const std::uint64_t count = RequireUndisturbed(recorder.Record([&] {
                                loop.run(kPassesEachSide);
                                recorder.group().leader().SetPeriod(kPeriod);
                                loop.run(kPassesEachSide);
                              })).reading.count();
  check.Record("count", count);
  check.Report(JudgeCountOverPeriodChange(2 * kPassesEachSide * loop.instructions, count, kPeriod,
                                          check.tolerance("power.count.period_change")));
}

// How often the kernel rotates events that do not all fit: each tick, unless the lab has set it.
double RotationSeconds(const Context& check) {
  constexpr std::uint64_t kSlowestTickMs = 10;
  constexpr std::uint64_t kLongestWaitMs = 1000;
  const std::uint64_t interval =
      ParseNumber(check.core_pmu().Read("perf_event_mux_interval_ms").value_or(""))
          .value_or(kSlowestTickMs);
  if (interval > kLongestWaitMs) {
    Block(fmt::format("perf_event_mux_interval_ms is {}; set it to {} or less", interval,
                      kLongestWaitMs));
  }
  return static_cast<double>(interval) / 1000;
}

PMUVET_CHECK(.id = "power.count.multiplexed",
             .rule =
                 "Eight instruction events take turns on five counters, and each scales back "
                 "to the length of the loop.",
             .source = "Linux kernel/events/core.c, perf_rotate_context",
             .remedy = "Run it again with the core's other threads idle and its frequency fixed.",
             .kind = Kind::kLive, .after = {kExact}) {
  constexpr std::size_t kEvents = 8;
  const double seconds = 3 * kEvents * RotationSeconds(check);  // three turns each
  const CountedLoop loop = AdditionLoop();
  const perf::Attr attr = AttrOf({kAnyInstructions});
  const auto passes = static_cast<std::uint64_t>(seconds / PaceOf(attr, loop.run).seconds_per_pass);
  std::vector<perf::Event> events;
  while (events.size() < kEvents) {
    events.push_back(OpenOrFail(perf::Event::Open(attr), "instructions"));
  }
  for (const perf::Event& event : events) event.Enable();
  loop.run(passes);
  for (const perf::Event& event : events) event.Disable();
  std::vector<perf::Reading> readings;
  for (const perf::Event& event : events) {
    const perf::Reading& reading = readings.emplace_back(event.Read());
    check.Record(fmt::format("event {}", readings.size()),
                 fmt::format("{} in {} of {} ns", reading.count(), reading.time_running,
                             reading.time_enabled));
  }
  check.Record("instructions", passes * loop.instructions);
  check.Report(JudgeMultiplexing(readings, passes * loop.instructions, seconds,
                                 kProgrammableCounters + 1, check.tolerance("power.count.scaled")));
}

PMUVET_CHECK(.id = "power.exclusion.user_count",
             .rule = "A user-only count leaves out what the kernel does for system calls.",
             .source = kFreezing, .remedy = kRemedy, .kind = Kind::kLive, .after = {kExact}) {
  for (const std::uint64_t code : {OnPmc(1, kAnyInstructions), kPmc5Instructions}) {
    CheckInstructions(check, code, AdditionAndSyscallLoop(), 4000, 3, "power.exclusion.leak",
                      kPercent);
  }
}

PMUVET_CHECK(.id = "power.exclusion.kernel_count",
             .rule = "A kernel-only count sees system calls, and nothing of a loop in user mode.",
             .source = kFreezing, .remedy = kRemedy, .kind = Kind::kLive,
             .needs = {needs::KernelCounting()}, .after = {kExact}) {
  constexpr std::uint64_t kPasses = 20'000;
  const perf::Attr event = AttrOf({kPmc5Instructions}).KernelOnly();
  const KernelOnlyCounts counts{
      .user_instructions = kPasses * AdditionLoop().instructions,
      .syscalls = kPasses,
      .without_syscalls = LeastCount(check, event, AdditionLoop(), kPasses, 3),
      .with_syscalls = LeastCount(check, event, AdditionAndSyscallLoop(), kPasses, 3)};
  check.Record("without_syscalls", counts.without_syscalls);
  check.Record("with_syscalls", counts.with_syscalls);
  check.Report(JudgeKernelOnlyCounts(counts, check.tolerance("power.exclusion.leak")));
}

}  // namespace
}  // namespace pmuvet::power
