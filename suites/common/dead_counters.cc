#include "suites/common/dead_counters.h"

#include <algorithm>
#include <iterator>

#include "fixtures/machine/identity.h"
#include "fixtures/workloads/loops.h"
#include "suites/common/core_event.h"

namespace pmuvet {
namespace {

// Empty too if no counter counts the event, as there is then none to make way for.
std::vector<perf::Event> OccupyThoseFor(const perf::Attr& attr) {
  constexpr std::size_t kMostCounters = 32;
  std::vector<perf::Event> dead;
  while (dead.size() < kMostCounters) {
    perf::ErrnoOr<perf::Event> event = perf::Event::Open(attr);
    if (!event) break;
    event->Enable();
    PlainLoop().run(100);
    const std::optional<perf::Reading> reading = event->TryRead();
    if (!reading) break;
    if (reading->count() != 0) return dead;
    dead.push_back(std::move(event).value());
  }
  return {};
}

}  // namespace

std::vector<perf::Event> OccupyDeadCounters(const Context& check) {
  std::vector<perf::Event> dead;
  // A POWER event names its counter.
  if (check.machine().arch != Arch::kX86 || !check.machine().system.known() ||
      CorePmuName(check.system(), check.cpu().number).empty()) {
    return dead;
  }
  for (const std::uint64_t event :
       {PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_BRANCH_INSTRUCTIONS}) {
    std::ranges::move(OccupyThoseFor(HardwareEvent(check, event).Pinned()),
                      std::back_inserter(dead));
  }
  return dead;
}

}  // namespace pmuvet
