#include "suites/perfmon/counter_set.h"

#include <sched.h>

namespace pmuvet::perfmon {

perf::Attr AttrOf(const Context& check, const ArchEvent& event) {
  if ((Known(Read(check.cpu(), "perfmon.events_absent"_field)) >> event.bit & 1) != 0) {
    Skip(fmt::format("CPUID marks the {} event as absent", event.name));
  }
  return HardwareEvent(check, event.generic);
}

CounterSet::CounterSet(const perf::Attr& attr, std::string quantity, std::size_t most)
    : quantity_(std::move(quantity)) {
  const std::size_t wanted = std::min(most, GroupCapacity(attr, "an architectural event"));
  for (; held_ < wanted; ++held_) {
    if (TryToTake(Attrs(wanted - held_, attr))) return;
  }
  Block(fmt::format("other programs' pinned events hold every counter for {} on CPU {}", quantity_,
                    sched_getcpu()));
}

bool CounterSet::TryToTake(const Attrs& attrs) {
  group_ = OpenGroup(attrs, {quantity_});
  const std::vector<perf::Ring> pages = MapUserPages(group_, quantity_);
  group_.Enable();
  if (!group_.leader().TryRead()) return false;
  for (const perf::Ring& page : pages) {
    counters_.push_back(Counter::FromPage(page.page().index, counters_.size(), sched_getcpu()));
  }
  group_.Disable();
  return true;
}

CounterSet CounterSet::OfWorking(Context& check, const perf::Attr& attr, std::string quantity) {
  CounterSet set(attr, std::move(quantity));
  if (!check.after_failure()) return set;
  const Counts plain = CounterSet(AttrOf(check, kInstructions), kInstructions.name)
                           .CountDifference(PlainLoop(), PlainLoop().instructions);
  const double gross = check.tolerance("perfmon.count_error").gross;
  const Counts wrong = Failing(plain, Has(&CounterCount::error, IsBetween(-gross, gross)));
  if (wrong.empty() || wrong.size() == plain.size()) return set;
  check.LeaveUnchecked(OnCounters(wrong, {}).what + ", which are miscounted");
  for (const CounterCount& count : wrong) {
    std::erase_if(set.counters_, [&](Counter ours) { return ours.member == count.counter.member; });
  }
  return set;
}

Counts CounterSet::OnEach(std::uint64_t expected,
                          const std::function<std::uint64_t(const Counter&)>& observe) const {
  return Transformed(counters_, [&](const Counter& counter) {
    return CounterCount{counter, quantity_, static_cast<std::int64_t>(expected),
                        static_cast<std::int64_t>(observe(counter))};
  });
}

Counts CounterSet::Count(const Work& work, std::uint64_t expected) const {
  const perf::Reading reading = CountOnce(group_, work);
  return OnEach(expected, [&](const Counter& counter) { return reading.count(counter.member); });
}

Counts CounterSet::CountDifference(const CountedLoop& loop, std::uint64_t events_per_pass,
                                   LoopLengths lengths) const {
  const auto least_counts = [&](std::uint64_t passes) {
    constexpr int kRuns = 9;
    std::vector<std::uint64_t> least(group_.size(), ~0ULL);
    for (int run = 0; run < kRuns; ++run) {
      const perf::Reading reading = CountOnce(group_, [&] { loop.run(passes); });
      for (std::size_t i = 0; i < least.size(); ++i)
        least[i] = std::min(least[i], reading.count(i));
    }
    return least;
  };
  const std::vector<std::uint64_t> shorter = least_counts(lengths.shorter);
  const std::vector<std::uint64_t> longer = least_counts(lengths.longer);
  return OnEach(lengths.difference() * events_per_pass, [&](const Counter& counter) {
    return longer[counter.member] - shorter[counter.member];
  });
}

}  // namespace pmuvet::perfmon
