#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "fixtures/check/context.h"
#include "fixtures/perf/recorder.h"
#include "suites/pebs/oracles.h"

namespace pmuvet::pebs {

inline constexpr const char* kRecordRemedy =
    "Precise profiles from this CPU will be wrong. Update the microcode, and look for a PEBS "
    "erratum in the model's specification update.";

// The `after` of a check that counts records. One that passed before it on a sound counter does not
// show that these counters are sound.
inline std::vector<std::string> AfterCounting(std::vector<std::string> ids) {
  ids.insert(ids.end(),
             {"perfmon.filter.user_only", "perfmon.count.branches", "perfmon.count.every_counter",
              "perfmon.width.carry", "perfmon.multiplex.conserves_counts"});
  return ids;
}

// A precise event that each pass of a SiteLoop raises once.
struct Source {
  std::string name;
  std::uint64_t config = 0;
  Site SiteLoop::*site = nullptr;
};

// Sets up precise events for one check, in the way that this core can serve.
class Sampler {
 public:
  // No event has a higher floor than 128. The least period of a counted run is much longer, so that
  // late records cannot be mistaken for missing ones.
  static constexpr std::uint64_t kShortPeriod = 131;
  static constexpr std::uint64_t kCountedPeriod = 503;
  static constexpr std::uint64_t kIdlePeriod = 1'000'000'007;  // never reached
  static constexpr std::size_t kRingBytes = 128 * std::size_t{1024};

  explicit Sampler(Context& check);

  const Traits& traits() const { return traits_; }
  const SiteLoop& loop() const { return loop_; }
  // General counters that can write records.
  unsigned counters() const;

  // Branches, which every core can sample and no erratum keeps from sharing a core; in a guest that
  // cannot, loads.
  Source Primary() const;
  // These skip on a core that has no such precise event.
  Source Loads() const;
  Source Stores() const;
  // Each of these skips if it does not hold.
  void RequireRegisters() const;
  void RequireCounters(unsigned count) const;

  // The shortest prime from `least` on that keeps to the interrupt budget.
  std::uint64_t BatchedPeriod(std::uint64_t least = kCountedPeriod) const;
  std::uint64_t SingleRecordPeriod() const;
  // The same for one batch of a known size, which must fill between two context switches. So a
  // retry does not lengthen it.
  std::uint64_t FillingPeriod(std::uint64_t batch) const;

  // It batches, unless `fields` forbid that. Without an eventing IP its samples are at the next
  // instruction, as rewinding through the LBR works only for a single record.
  perf::Attr Precise(const Source& source, std::uint64_t period, std::uint64_t fields = 0) const;
  // The same, with the register that PassOf reads.
  perf::Attr WithPass(const Source& source, std::uint64_t period, std::uint64_t fields = 0) const;
  // An event that counts what Primary() samples.
  perf::Attr PlainTwin() const;

  // The group is pinned, so that other programs' events make way for it.
  static perf::Recorder Open(std::vector<perf::Attr> attrs, perf::Target target = {});
  perf::Recording Record(std::vector<perf::Attr> attrs, std::uint64_t passes) const;
  Stream StreamOf(const Source& source, const perf::Recording& recording,
                  std::size_t member = 0) const;
  // `samples` of one event, from one run of the loop.
  Stream Sample(const Source& source, const perf::Attr& attr, std::uint64_t samples) const;

  // `quota`, for an event that shares the buffer with others that write so many records.
  Quota Shared(Quota quota, std::uint64_t rival_records) const;
  Findings JudgeCount(const Stream& stream, const Quota& quota) const;
  Findings JudgeSite(const Stream& stream, const Source& source) const;
  // The site and, if that is right, the count.
  Findings Judge(const Stream& stream, const Source& source, const Quota& quota) const;

 private:
  std::uint64_t Period(std::uint64_t least, double records_per_interrupt) const;
  Source MemorySource(Source source) const;

  Context& check_;
  Traits traits_;
  SiteLoop loop_;
  double seconds_per_pass_;
};

// Passes that give this many samples, and end half-way to the next.
constexpr std::uint64_t PassesFor(std::uint64_t samples, std::uint64_t period) {
  return samples * period + period / 2;
}

// Whether the kernel chose multi-record PEBS for the event, which it shows by withholding RDPMC.
// Skips if it withholds that from every event.
bool Batches(const Context& check, const perf::Event& event);

}  // namespace pmuvet::pebs
