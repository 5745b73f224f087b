#pragma once

#include "fixtures/workloads/loops.h"
#include "suites/perfmon/counts.h"

namespace pmuvet::perfmon {

// An architectural event: its name, its PERF_COUNT_HW_* number and its bit in CPUID 0xA EBX.
struct ArchEvent {
  const char* name;
  std::uint64_t generic;
  unsigned bit;
};
inline constexpr ArchEvent kCycles{"cycles", PERF_COUNT_HW_CPU_CYCLES, 0};
inline constexpr ArchEvent kInstructions{"instructions", PERF_COUNT_HW_INSTRUCTIONS, 1};
inline constexpr ArchEvent kBranches{"branches", PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 5};

// Skips if CPUID marks the event absent.
perf::Attr AttrOf(const Context& check, const ArchEvent& event);

// Runs are short, so that on silicon few of them meet an interrupt.
struct LoopLengths {
  std::uint64_t difference() const { return longer - shorter; }

  std::uint64_t shorter = 100;
  std::uint64_t longer = 2100;
};

// Copies of one event, each on a counter of its own on the calling thread's CPU. The group is
// pinned, so it displaces other programs' events unless those are pinned too. A disturbed run
// throws, as the retry needs a new set: fewer counters may be free by then.
class CounterSet {
 public:
  // Takes as many counters as are free, up to `most`. Blocks if none is.
  CounterSet(const perf::Attr& attr, std::string quantity, std::size_t most = SIZE_MAX);
  // The same, for an event that counts instructions. If an earlier check has failed, counters()
  // leaves out those that miscount a plain loop, unless all do.
  static CounterSet OfWorking(Context& check, const perf::Attr& attr, std::string quantity);

  const perf::Group& group() const { return group_; }
  const std::vector<Counter>& counters() const { return counters_; }
  // How many more counters could count the event, but for the pinned events that occupy them.
  std::size_t held() const { return held_; }

  // What `observe` gives for each of counters().
  Counts OnEach(std::uint64_t expected,
                const std::function<std::uint64_t(const Counter&)>& observe) const;
  // One run, with the cost of starting and stopping in it.
  Counts Count(const Work& work, std::uint64_t expected) const;
  // The longer loop's count less the shorter one's, which takes that cost out. Each is the least of
  // a fixed number of runs, as an interrupt can only add to a count.
  Counts CountDifference(const CountedLoop& loop, std::uint64_t events_per_pass,
                         LoopLengths lengths = {}) const;

 private:
  bool TryToTake(const Attrs& attrs);

  std::string quantity_;
  perf::Group group_;
  std::vector<Counter> counters_;
  std::size_t held_ = 0;
};

// One run of a group that is open already. Throws Disturbed.
inline perf::Reading CountOnce(const perf::Group& group, const Work& work) {
  return RequireUndisturbed(perf::Count(group, work)).reading;
}

}  // namespace pmuvet::perfmon
