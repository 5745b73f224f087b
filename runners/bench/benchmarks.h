#pragma once

#include <benchmark/benchmark.h>

namespace pmuvet::cost {

// What it costs to learn a running event's count. An iteration is one read.
void ReadSoftwareEvent(benchmark::State& state);
void ReadCounter(benchmark::State& state);
void ReadCounterWithRdpmc(benchmark::State& state);
void ReadTopdownGroup(benchmark::State& state);

enum class Sampler { kTimer, kInterrupt, kSingleRecordPebs, kMultiRecordPebs };

// How much sampling and tracing slow a loop down. An iteration runs the loop once without and once
// with; the counters are medians over those pairs.
void SampleLoop(benchmark::State& state, Sampler sampler, bool branch_records);
void TraceLoop(benchmark::State& state);

}  // namespace pmuvet::cost
