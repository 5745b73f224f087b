#pragma once

#include <functional>
#include <vector>

#include "fixtures/check/context.h"
#include "fixtures/measure/pace.h"
#include "fixtures/perf/event.h"
#include "fixtures/perf/recorder.h"
#include "suites/lbr/oracles.h"

namespace pmuvet::lbr {

// From CPUID, sysfs and the MSRs; the model's file adds what nothing enumerates.
Capabilities CapabilitiesOf(const Context& check);

// Skips the check if this hardware lacks what the filter takes.
void RequireFilter(const Context& check, Filter filter);

// Instructions in user mode, pinned so that no other user's filter takes turns with ours.
perf::Attr Instructions(const Context& check);

// An event that keeps the LBR running under `filter`, and as good as never samples.
perf::Attr IdleEvent(const Context& check, Filter filter);

// Samples one loop's branch stacks, at a period that suits the machine.
class Sampler {
 public:
  Sampler(const Context& check, const Loop& loop, std::uint64_t samples)
      : Sampler(check, loop, samples, Instructions(check)) {}
  Sampler(const Context& check, Loop loop, std::uint64_t samples, const perf::Attr& event);

  std::uint64_t passes() const { return plan_.passes; }
  // Skips as RequireFilter does.
  perf::Attr Event(Filter filter) const;

  Samples Record(Filter filter) const { return Record({Event(filter)}); }
  // Without a workload, it runs the loop. A workload must run as many passes in all.
  Samples Record(const std::vector<perf::Attr>& group, std::function<void()> workload = nullptr,
                 perf::Target target = {}, perf::Tolerated tolerated = {}) const;

 private:
  const Context& check_;
  Loop loop_;
  std::uint64_t samples_;
  perf::Attr event_;
  SamplingPlan plan_;
};

}  // namespace pmuvet::lbr
