#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "fixtures/check/context.h"
#include "fixtures/perf/recorder.h"
#include "fixtures/workloads/loops.h"
#include "suites/perfmon/tally.h"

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

// The most copies of `attr` that the kernel accepts in one group, whoever else holds counters.
std::size_t GroupCapacity(const perf::Attr& attr);

// Runs are short, so that on silicon few of them meet an interrupt.
struct LoopLengths {
  std::uint64_t shorter = 100;
  std::uint64_t longer = 2100;

  std::int64_t difference() const { return static_cast<std::int64_t>(longer - shorter); }
};

// Copies of one event, each on a counter of its own on the calling thread's CPU. The group is
// pinned, so it displaces other programs' events unless those are pinned too.
class CounterSet {
 public:
  static constexpr std::size_t kAll = 64;

  // Takes as many counters as are free, up to `most`. Blocks if none is.
  CounterSet(const perf::Attr& attr, std::string quantity, std::size_t most = kAll);

  const perf::Group& group() const { return group_; }
  std::size_t size() const { return counters_.size(); }
  const Counter& counter(std::size_t member) const { return counters_.at(member); }
  // Counters that could count the event, but that pinned events occupy.
  std::size_t held() const { return held_; }

  Tally TallyOf(std::size_t member, std::int64_t expected, std::uint64_t observed) const;

  // One run, with the cost of starting and stopping in it.
  Tallies Count(const std::function<void()>& workload, std::int64_t expected) const;

  // The longer loop's count less the shorter one's, which takes that cost out. Each is the least of
  // a fixed number of runs, as an interrupt can only add to a count.
  Tallies CountDifference(const CountedLoop& loop, std::uint64_t events_per_pass,
                          LoopLengths lengths = {}) const;

 private:
  bool TryToTake(const perf::Attr& attr, std::size_t size);

  std::string quantity_;
  perf::Group group_;
  std::vector<Counter> counters_;
  std::size_t held_ = 0;
  int cpu_;
};

// For each member of a CounterSet of instructions, whether it follows a plain loop, so that a check
// can leave out the counters that an earlier one has reported. Empty if no earlier one failed, or
// if no counter is any better than the others.
std::vector<bool> SoundCounters(Context& check);

// Of one item for each member, those of the sound counters.
template <typename Item>
std::vector<Item> OfSound(const std::vector<bool>& sound, const std::vector<Item>& items) {
  std::vector<Item> kept;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (i >= sound.size() || sound[i]) kept.push_back(items[i]);
  }
  return kept;
}

}  // namespace pmuvet::perfmon
