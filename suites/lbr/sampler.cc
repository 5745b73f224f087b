#include "suites/lbr/sampler.h"

#include "fixtures/machine/fields.h"
#include "fixtures/measure/open.h"
#include "fixtures/measure/undisturbed.h"
#include "fixtures/support/text.h"

namespace pmuvet::lbr {
namespace {

// A tour's rarest kind of branch refills the whole stack between two samples.
constexpr std::uint64_t kLeastPeriod = 2000;

std::uint64_t NumberIn(const Context& check, const std::string& file) {
  return ParseNumber(check.core_pmu().Read(file).value_or("")).value_or(0);
}

Capabilities Architectural(const Cpu& cpu) {
  const bool levels = IsSet(cpu, "lbr.cpl_filter"_field);
  const bool kinds = IsSet(cpu, "lbr.branch_filter"_field);
  return {.map = FilterMap::kArch,
          .filters_levels = levels,
          .filters_kinds = kinds,
          .call_stack = levels && kinds && IsSet(cpu, "lbr.call_stack"_field),
          .records_types = IsSet(cpu, "lbr.branch_type"_field),
          .records_mispredicts = IsSet(cpu, "lbr.mispredict"_field),
          .records_cycles = IsSet(cpu, "lbr.timed"_field)};
}

Capabilities Legacy(const Context& check) {
  constexpr std::uint64_t kFirstWithMispredicts = 3, kFirstWithCycles = 5;
  Capabilities lbr;
  const std::string& map = check.expected("lbr.filter_map").text();
  lbr.map = map == "nhm" ? FilterMap::kNhm : map == "snb" ? FilterMap::kSnb : FilterMap::kHsw;
  lbr.call_stack = lbr.map == FilterMap::kHsw;

  const Probed<std::uint64_t> read = Read(check.cpu(), "lbr.format"_field);
  const Expected* stated = check.Find("lbr.format");
  if (!read.known() && (stated == nullptr || stated->any_of.size() != 1)) return lbr;
  const std::uint64_t format = read.known() ? *read : stated->number();
  // Knights Landing has the flag in spite of its format.
  if (format >= kFirstWithMispredicts) lbr.records_mispredicts = true;
  lbr.records_cycles = format >= kFirstWithCycles;
  return lbr;
}

perf::Attr WithBranches(const Context& check, perf::Attr event, std::uint64_t period,
                        Filter filter) {
  RequireFilter(check, filter);
  // Newer kernels cut branch stacks to this, or else to kernel.perf_event_max_stack.
  event.raw.sample_max_stack = 127;
  return event.Sample(period).Branches(filter);
}

}  // namespace

Capabilities CapabilitiesOf(const Context& check) {
  Capabilities lbr =
      IsSet(check.cpu(), "lbr.architectural"_field) ? Architectural(check.cpu()) : Legacy(check);
  lbr.depth = NumberIn(check, "caps/branches");
  lbr.logged_counters = NumberIn(check, "caps/branch_counter_nr");
  return lbr;
}

void RequireFilter(const Context& check, Filter filter) {
  if (RefusalOf(CapabilitiesOf(check), filter) == 0) return;
  Skip(fmt::format("this LBR lacks what the driver needs for the filter {}", Describe(filter)));
}

perf::Attr Instructions(const Context& check) {
  return HardwareEvent(check, PERF_COUNT_HW_INSTRUCTIONS).Pinned();
}

perf::Attr IdleEvent(const Context& check, Filter filter) {
  return WithBranches(check, Instructions(check), 1 << 30, filter);
}

Sampler::Sampler(const Context& check, Loop loop, std::uint64_t samples, const perf::Attr& event)
    : check_(check),
      loop_(std::move(loop)),
      samples_(samples),
      event_(event),
      plan_(PlanSampling(
          event_, loop_,
          {.samples = samples, .least_period = kLeastPeriod, .attempt = check.attempt()})) {}

perf::Attr Sampler::Event(Filter filter) const {
  return WithBranches(check_, event_, plan_.period, filter);
}

Samples Sampler::Record(const std::vector<perf::Attr>& group, std::function<void()> workload,
                        perf::Target target, perf::Tolerated tolerated) const {
  if (!workload) workload = [this] { loop_(plan_.passes); };
  const std::string filter = Describe(group.front().raw.branch_sample_type);
  perf::Recorder recorder =
      OpenOrFail(perf::Recorder::Open(group, {.target = target}), "branch stacks under " + filter);
  perf::Recording recording = RequireUndisturbed(recorder.Record(workload), tolerated);
  Samples samples = std::move(recording.records.samples);
  if (4 * samples.size() >= samples_) return samples;
  // Interrupts can inflate the pace of an event that counts the kernel, and so shorten the run.
  const std::uint64_t periods = recording.reading.count() / plan_.period;
  if (periods != 0 && 2 * samples.size() >= periods) {
    throw Disturbed("the loop raised the event less often than when it was timed");
  }
  throw Fatal({"samples under " + filter, fmt::format("about {}", samples_),
               std::to_string(samples.size()), Layer::kSilicon,
               fmt::format("the event counted {} periods", periods)});
}

}  // namespace pmuvet::lbr
