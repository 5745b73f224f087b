#include <unistd.h>

#include <array>

#include "fixtures/perf/sysfs_pmu.h"
#include "fixtures/perf/user_page.h"
#include "runners/bench/benchmarks.h"
#include "runners/bench/pmu.h"

namespace pmuvet::cost {
namespace {

// An event that is off the PMU is read without touching the hardware, which is much cheaper.
void RequireRanThroughout(const perf::Reading& reading) {
  if (reading.ran_throughout()) return;
  throw std::runtime_error("the event was taken off the PMU; something else holds counters");
}

void TimeSystemCall(benchmark::State& state, const std::vector<perf::Attr>& attrs,
                    const std::string& feature) {
  const perf::Group group = OpenOrFail(perf::Group::Open(attrs), feature);
  group.Enable();
  std::array<std::uint64_t, 64> buffer{};
  bool failed = false;
  for ([[maybe_unused]] auto iteration : state) {
    failed |= read(group.leader().fd(), buffer.data(), sizeof buffer) <= 0;
  }
  if (failed) throw std::runtime_error("read() gave no count");
  RequireRanThroughout(group.Read());
  state.counters["events"] = static_cast<double>(group.size());
}

}  // namespace

void ReadSoftwareEvent(benchmark::State& state) {
  TimeSystemCall(state, {perf::Attr::Software(PERF_COUNT_SW_TASK_CLOCK)}, "perf events");
}

void ReadCounter(benchmark::State& state) {
  const std::string feature = "hardware counters";
  TimeSystemCall(state, {CyclesFor(feature)}, feature);
}

void ReadCounterWithRdpmc(benchmark::State& state) {
  const std::string feature = "RDPMC";
  const perf::Event event = OpenOrFail(perf::Event::Open(CyclesFor(feature)), feature);
  const perf::Ring ring = OpenOrFail(perf::Ring::Map(event, 0), feature);
  event.Enable();
  if (!perf::ReadUserPage(ring.page()).can_rdpmc) {
    throw Missing(feature + " (the kernel does not offer it to user mode)");
  }
  for ([[maybe_unused]] auto iteration : state) {
    std::optional<std::uint64_t> count = perf::ReadUserPage(ring.page()).Count();
    benchmark::DoNotOptimize(count);
  }
  RequireRanThroughout(event.Read());
}

void ReadTopdownGroup(benchmark::State& state) {
  const std::string feature = "topdown metrics";
  const Files& files = CorePmuFor(feature);
  const perf::SysfsPmu pmu(files);
  const std::optional<std::uint64_t> slots = pmu.EventConfig("slots");
  if (!slots) throw Missing(feature);
  std::vector<perf::Attr> attrs = {{PmuType(files), *slots}};
  for (const std::string metric : {"retiring", "bad-spec", "fe-bound", "be-bound", "heavy-ops",
                                   "br-mispredict", "fetch-lat", "mem-bound"}) {
    const std::optional<std::uint64_t> config = pmu.EventConfig("topdown-" + metric);
    if (config) attrs.emplace_back(PmuType(files), *config);
  }
  if (attrs.size() == 1) throw Missing(feature);
  TimeSystemCall(state, attrs, feature);
}

}  // namespace pmuvet::cost
