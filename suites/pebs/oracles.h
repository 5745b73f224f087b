#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "fixtures/check/tolerance.h"
#include "fixtures/perf/records.h"
#include "fixtures/workloads/site_loop.h"
#include "suites/pebs/traits.h"

// What precise samples of a SiteLoop must show. These only compare; none of them measures.
namespace pmuvet::pebs {

// What one event delivered.
struct Stream {
  std::string name;
  CodeRange code;  // of the loop that it sampled
  std::vector<perf::Sample> samples;
  std::uint64_t lost = 0;              // by PERF_RECORD_LOST_SAMPLES
  std::vector<perf::Switch> switches;  // if the event asked for them
  std::uint64_t restarts = 0;  // context switches, each of which may drop a record that is due

  std::vector<perf::Sample> InLoop() const;
};

// Without an id, all the records are the event's.
Stream StreamOf(std::string name, CodeRange code, const perf::Records& records,
                std::optional<std::uint64_t> id);

// The loop's pass, from a sample that has SiteLoop::kPassRegister among its interrupt registers.
std::uint64_t PassOf(const perf::Sample& sample);

// What the loop gave an event to sample.
struct Quota {
  std::uint64_t events = 0;
  std::uint64_t period = 0;
  // Runs of the loop. The code between two of them takes an unknown part of a period.
  std::uint64_t segments = 1;
  // Formats 1 and 2 only: the most records that other precise events wrote meanwhile, and the share
  // of all records that may vanish because their status is empty.
  std::uint64_t rival_records = 0;
  double silent_share = 0;
};

// `delay` is in events from an overflow to its record.
Findings JudgeCount(const Stream& stream, const Quota& quota, const Tolerance& delay,
                    const Tolerance& switch_loss = {});

// Each sample in the loop is at `ip`. Few are outside it: in the code around it, or in the kernel.
Findings JudgeSite(const Stream& stream, std::uint64_t ip, const Tolerance& strays);

// PERF_RECORD_MISC_EXACT_IP is as stated, on every sample.
Findings JudgeExactFlag(const Stream& stream, bool exact);

// Passes between neighbouring samples in the loop, for each period that lies between them.
// Those around a context switch are left out: the kernel then starts the counter anew, which drops
// a record that was due and raises the rest of the period to the least that the model allows.
std::vector<double> Spacings(const Stream& stream);
Findings JudgeNoGap(const Stream& stream, std::uint64_t period, const Tolerance& delay);
Findings JudgeExactSpacing(const Stream& stream, std::uint64_t period);

Findings JudgeDataAddresses(const Stream& stream,
                            const std::function<std::uint64_t(std::uint64_t pass)>& address_of);

// The registers of `mask` hold SiteLoop's planted values.
Findings JudgeRegisters(const Stream& stream, perf::RegisterSet perf::Sample::*set,
                        std::uint64_t mask, Layer layer);

// The newest branch of a sample is never that of `other`, a loop that ran in the same batch.
Findings JudgeBranches(const Stream& stream, const CodeRange& other,
                       const Tolerance& foreign_share);

Findings JudgeThread(const Stream& stream, std::uint32_t tid);

// When each run of the loop began and ended. Run i numbers its passes from i << kSegmentShift.
struct Interval {
  std::uint64_t begin = 0, end = 0;
};
inline constexpr unsigned kSegmentShift = 32;
Findings JudgeTimeOrder(const Stream& stream);
Findings JudgeTimes(const Stream& stream, const std::vector<Interval>& segments,
                    const Tolerance& error);

// Member 1 of each sample's group counts instructions.
Findings JudgeSnapshots(const Stream& stream, const Tolerance& error);

// A batch of 0 is one that never came.
Findings JudgeBatch(const std::string& what, std::uint64_t batch, BatchSize expected);

// One read() of a precise event and of a plain counter of the same event.
struct TwinCounts {
  std::uint64_t precise = 0, plain = 0;
};
Findings JudgeLiveCounts(const std::vector<TwinCounts>& reads, std::uint64_t period,
                         const Tolerance& delay);

// One CPU's column of the PMI row, in the text of /proc/interrupts.
std::optional<std::uint64_t> ParsePmiCount(const std::string& interrupts, int cpu);

}  // namespace pmuvet::pebs
