#include "suites/perfmon/tally.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "fixtures/support/cpus.h"
#include "fixtures/support/text.h"

namespace pmuvet::perfmon {
namespace {

// It wraps as the counts do: those of a broken counter can be anything.
std::int64_t Error(const Tally& tally) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(tally.observed) -
                                   static_cast<std::uint64_t>(tally.expected));
}

const Tally& Worst(const Tallies& tallies) {
  return *std::ranges::max_element(
      tallies, {}, [](const Tally& tally) { return std::abs(static_cast<double>(Error(tally))); });
}

// "CPU 3" or "CPUs 0-3,8".
std::string Numbered(const std::string& noun, const std::set<int>& numbers) {
  return fmt::format("{}{} {}", noun, numbers.size() > 1 ? "s" : "",
                     FormatCpuList({numbers.begin(), numbers.end()}));
}

}  // namespace

Counter Counter::FromPage(std::uint32_t index, std::size_t member) {
  constexpr std::uint32_t kFixed = 1U << 30;
  if (index == 0) return {"group member", static_cast<int>(member)};
  return {(index & kFixed) != 0 ? "fixed counter" : "general counter",
          static_cast<int>((index & ~kFixed) - 1)};
}

Finding OneFinding(const Tallies& wrong, const std::string& cause) {
  std::map<std::string, std::set<int>> numbers_by_kind;
  std::set<int> cpus;
  for (const Tally& tally : wrong) {
    numbers_by_kind[tally.counter.kind].insert(tally.counter.number);
    cpus.insert(tally.cpu);
  }
  std::vector<std::string> counters;
  counters.reserve(numbers_by_kind.size());
  for (const auto& [kind, numbers] : numbers_by_kind) counters.push_back(Numbered(kind, numbers));
  const Tally& worst = Worst(wrong);
  return {.what = fmt::format("{} on {}", worst.quantity, Join(counters, " and ")),
          .expected = std::to_string(worst.expected),
          .observed = std::to_string(worst.observed),
          .detail = fmt::format("{} ({})", cause, Numbered("CPU", cpus))};
}

Findings JudgeTallies(const Tallies& tallies, const Tolerance& events, const Symptoms& symptoms) {
  std::map<std::string, Tallies> by_symptom;
  for (const Tally& tally : tallies) {
    if (std::abs(static_cast<double>(Error(tally))) <= events.bound) continue;
    by_symptom[tally.observed == 0 ? symptoms.zero
               : Error(tally) > 0  ? symptoms.high
                                   : symptoms.low]
        .push_back(tally);
  }
  Findings findings;
  for (const auto& [symptom, wrong] : by_symptom) {
    events.Hold(static_cast<double>(WorstError(wrong)), OneFinding(wrong, symptom), findings);
  }
  return findings;
}

std::int64_t WorstError(const Tallies& tallies) {
  return tallies.empty() ? 0 : Error(Worst(tallies));
}

bool AllZero(const Tallies& tallies) {
  return std::ranges::all_of(tallies, [](const Tally& tally) { return tally.observed == 0; });
}

Tolerance Times(Tolerance tolerance, double units) {
  tolerance.bound *= units;
  tolerance.gross *= units;
  return tolerance;
}

}  // namespace pmuvet::perfmon
