#include "suites/pebs/traits.h"

#include <ctime>

#include "fixtures/support/text.h"

namespace pmuvet::pebs {
namespace {

constexpr std::uint64_t kBufferBytes = 65536;
constexpr std::uint64_t kArchitecturalThreshold = 61440;
constexpr std::uint64_t kRax = 1 << 0;
constexpr std::uint64_t kCodeSegment = 1 << 10;

std::uint64_t RecordBytes(const Traits& traits, bool with_registers) {
  if (traits.architectural()) return with_registers ? 224 : 64;
  if (traits.format >= 4) return with_registers ? 176 : 32;
  return traits.format == 3 ? 200 : traits.format == 2 ? 192 : 176;
}

}  // namespace

BatchSize ExpectedBatch(const Traits& traits, bool with_registers, unsigned counters) {
  const std::uint64_t bytes = RecordBytes(traits, with_registers);
  const std::uint64_t capacity = kBufferBytes / bytes;
  return {traits.architectural() ? kArchitecturalThreshold / bytes : capacity - counters, capacity};
}

std::vector<Request> BatchingRequests(const Traits& traits, const perf::Attr& plain, bool has_lbr) {
  std::vector<Request> requests;
  const auto add = [&](const char* name, bool batches, std::uint64_t fields = 0) -> perf::Attr& {
    perf::Attr& attr = requests.emplace_back(Request{name, plain, batches}).attr;
    attr.raw.sample_type |= fields;
    return attr;
  };
  const bool payload = !traits.basic_only();

  add("a fixed period", true);
  perf_event_attr& paced = add("a frequency", false).raw;
  paced.freq = 1;
  // Before commit 88ec7eedbbd2, Linux holds a frequency to the least period of Nehalem and Haswell.
  paced.sample_freq = 32;
  add("wakeup_events", false).raw.wakeup_events = 1;
  perf_event_attr& watermarked = add("a wakeup watermark", true).raw;
  watermarked.watermark = 1;
  watermarked.wakeup_watermark = 4096;

  add("TID", true, PERF_SAMPLE_TID);
  add("ID", true, PERF_SAMPLE_ID);
  add("IDENTIFIER", true, PERF_SAMPLE_IDENTIFIER);
  add("STREAM_ID", true, PERF_SAMPLE_STREAM_ID);
  add("CPU", true, PERF_SAMPLE_CPU);
  add("PERIOD", true, PERF_SAMPLE_PERIOD);
  add("ADDR", payload, PERF_SAMPLE_ADDR);
  add("DATA_SRC", payload, PERF_SAMPLE_DATA_SRC);
  add("TRANSACTION", payload, PERF_SAMPLE_TRANSACTION);
  add("REGS_INTR", payload).InterruptRegisters(kRax);
  add("REGS_USER with a segment", false).UserRegisters(kRax | kCodeSegment);
  add("TIME", traits.has_time(), PERF_SAMPLE_TIME);
  perf_event_attr& clocked = add("TIME on another clock", false, PERF_SAMPLE_TIME).raw;
  clocked.use_clockid = 1;
  clocked.clockid = CLOCK_MONOTONIC;

  add("CALLCHAIN", false, PERF_SAMPLE_CALLCHAIN);
  add("STACK_USER", false, PERF_SAMPLE_STACK_USER).raw.sample_stack_user = 64;
  add("RAW", false, PERF_SAMPLE_RAW);
  if (traits.format < 6) add("READ", false, PERF_SAMPLE_READ);
  if (has_lbr) {
    add("BRANCH_STACK", traits.adaptive())
        .Branches(PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER);
  }
  return requests;
}

Findings JudgeBuffer(const Request& request, bool batches) {
  if (batches == request.batches) return {};
  const auto mode = [](bool several) { return several ? "several records" : "one record"; };
  return {{"buffer with " + request.name, mode(request.batches), mode(batches), Layer::kKernel}};
}

Findings JudgeErrno(const std::string& request, int expected, int observed) {
  if (observed == expected) return {};
  return {{"errno for " + request, ErrnoName(expected), ErrnoName(observed), Layer::kKernel}};
}

Findings JudgeMaxPrecise(std::uint64_t highest, std::optional<std::uint64_t> demanded) {
  if (demanded ? highest == *demanded : highest != 0) return {};
  return {{"pebs.max_precise", demanded ? std::to_string(*demanded) : "at least 1",
           std::to_string(highest), Layer::kKernel}};
}

}  // namespace pmuvet::pebs
