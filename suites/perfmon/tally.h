#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fixtures/check/tolerance.h"

namespace pmuvet::perfmon {

struct Counter {
  // From the index in an event's mapped page. That is 0 where RDPMC is switched off, and then only
  // the event's place in its group is known.
  static Counter FromPage(std::uint32_t index, std::size_t member);

  std::string kind;  // "general counter", "fixed counter" or "group member"
  int number = 0;
};

// What one counter of one CPU should have seen, and what it saw.
struct Tally {
  Counter counter;
  int cpu = 0;
  std::string quantity;  // "instructions"
  std::int64_t expected = 0;
  std::int64_t observed = 0;
};
using Tallies = std::vector<Tally>;

// What it means when a tally is zero, too high or too low.
struct Symptoms {
  std::string zero;
  std::string high;
  std::string low;
};

// One finding for all of `wrong`, which share a cause. It quotes the tally that is furthest out.
Finding OneFinding(const Tallies& wrong, const std::string& cause);

// At most one finding a symptom, however many counters and CPUs show it.
Findings JudgeTallies(const Tallies& tallies, const Tolerance& events, const Symptoms& symptoms);

// The observed value less the expected, of the tally that is furthest out.
std::int64_t WorstError(const Tallies& tallies);

bool AllZero(const Tallies& tallies);

// A tolerance that is stated for one unit, applied to this many.
Tolerance Times(Tolerance tolerance, double units);

}  // namespace pmuvet::perfmon
