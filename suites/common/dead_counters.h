#pragma once

#include <vector>

#include "fixtures/perf/event.h"
#include "suites/common/context.h"

namespace pmuvet {

// The kernel gives an event the first free counter that suits it. If that counter is dead, an
// earlier pinned event can take it, and the thread's later events then land on the next one.
// Returns such events, none if the first counters work.
std::vector<perf::Event> OccupyDeadCounters(const Context& check);

}  // namespace pmuvet
