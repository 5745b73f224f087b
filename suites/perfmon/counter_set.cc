#include "suites/perfmon/counter_set.h"

#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <cmath>

#include "fixtures/machine/fields.h"
#include "fixtures/measure/open.h"
#include "fixtures/measure/undisturbed.h"

namespace pmuvet::perfmon {
namespace {

constexpr int kRuns = 9;

}  // namespace

perf::Attr AttrOf(const Context& check, const ArchEvent& event) {
  if ((Known(Read(check.cpu(), "perfmon.events_absent"_field)) >> event.bit & 1) != 0) {
    Skip(fmt::format("CPUID marks the {} event as absent", event.name));
  }
  return HardwareEvent(check, event.generic);
}

std::size_t GroupCapacity(const perf::Attr& attr) {
  perf::Group group = OpenOrFail(perf::Group::Open({attr}), "an architectural event");
  while (group.size() < CounterSet::kAll) {
    const int error = group.Add(attr);
    if (error == EINVAL) break;
    if (error != 0) Refused("a group member", {error, "perf_event_open"});
  }
  return group.size();
}

CounterSet::CounterSet(const perf::Attr& attr, std::string quantity, std::size_t most)
    : quantity_(std::move(quantity)), cpu_(sched_getcpu()) {
  const std::size_t wanted = std::min(most, GroupCapacity(attr));
  for (; held_ < wanted; ++held_) {
    if (TryToTake(attr, wanted - held_)) return;
  }
  Block(fmt::format("other programs' pinned events hold every counter for {} on CPU {}", quantity_,
                    cpu_));
}

bool CounterSet::TryToTake(const perf::Attr& attr, std::size_t size) {
  std::vector<perf::Attr> attrs(size, attr);
  attrs.front().Pinned();
  group_ = OpenOrFail(perf::Group::Open(attrs), quantity_);
  std::vector<perf::Ring> pages;
  for (const perf::Event& event : group_.events()) {
    pages.push_back(OpenOrFail(perf::Ring::Map(event, 0), quantity_));
  }
  group_.Enable();
  if (!group_.leader().TryRead()) return false;
  for (const perf::Ring& page : pages) {
    counters_.push_back(Counter::FromPage(page.page().index, counters_.size()));
  }
  group_.Disable();
  return true;
}

Tally CounterSet::TallyOf(std::size_t member, std::int64_t expected, std::uint64_t observed) const {
  return {counter(member), cpu_, quantity_, expected, static_cast<std::int64_t>(observed)};
}

Tallies CounterSet::Count(const std::function<void()>& workload, std::int64_t expected) const {
  const perf::Reading reading = RequireUndisturbed(perf::Count(group_, workload)).reading;
  Tallies tallies;
  for (std::size_t i = 0; i < size(); ++i)
    tallies.push_back(TallyOf(i, expected, reading.count(i)));
  return tallies;
}

Tallies CounterSet::CountDifference(const CountedLoop& loop, std::uint64_t events_per_pass,
                                    LoopLengths lengths) const {
  const auto least_counts = [&](std::uint64_t passes) {
    std::vector<std::uint64_t> least(size(), ~0ULL);
    for (int run = 0; run < kRuns; ++run) {
      const perf::Reading reading =
          RequireUndisturbed(perf::Count(group_, [&] { loop.run(passes); })).reading;
      for (std::size_t i = 0; i < size(); ++i) least[i] = std::min(least[i], reading.count(i));
    }
    return least;
  };
  const std::vector<std::uint64_t> shorter = least_counts(lengths.shorter);
  const std::vector<std::uint64_t> longer = least_counts(lengths.longer);
  const std::int64_t expected = lengths.difference() * static_cast<std::int64_t>(events_per_pass);
  Tallies tallies;
  for (std::size_t i = 0; i < size(); ++i) {
    tallies.push_back(TallyOf(i, expected, longer[i] - shorter[i]));
  }
  return tallies;
}

std::vector<bool> SoundCounters(Context& check) {
  if (!check.after_failure()) return {};
  const double gross = check.tolerance("perfmon.count_error").gross;
  std::vector<bool> sound;
  Tallies bad;
  for (const Tally& count : CounterSet(AttrOf(check, kInstructions), kInstructions.name)
                                .CountDifference(PlainLoop(), PlainLoop().instructions)) {
    sound.push_back(std::abs(static_cast<double>(WorstError({count}))) <= gross);
    if (!sound.back()) bad.push_back(count);
  }
  if (bad.empty() || bad.size() == sound.size()) return {};
  check.LeaveUnchecked(OneFinding(bad, "").what + ", which are miscounted");
  return sound;
}

}  // namespace pmuvet::perfmon
