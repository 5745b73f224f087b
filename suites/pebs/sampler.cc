#include "suites/pebs/sampler.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <chrono>
#include <limits>

#include "fixtures/machine/fields.h"
#include "fixtures/machine/identity.h"
#include "fixtures/measure/open.h"
#include "fixtures/measure/pace.h"
#include "fixtures/measure/undisturbed.h"
#include "suites/common/features.h"
#include "suites/common/invariants.h"

namespace pmuvet::pebs {
namespace {

// Fewer than the buffer holds of the largest record that a check asks for.
constexpr double kLeastBatch = 64;
constexpr std::uint64_t kLoadsEvent = 0x81d0;
constexpr std::uint64_t kStoresEvent = 0x82d0;

Traits TraitsOf(const Context& check) {
  if (IsSet(check.cpu(), "pebs.caps_subleaf"_field)) return {.format = kArchitectural};
  const auto format = Read(check.cpu(), "pebs.format"_field);
  if (format.known()) {
    return {static_cast<unsigned>(*format), IsSet(check.cpu(), "pebs.baseline"_field)};
  }
  const auto of_model = static_cast<unsigned>(check.expected("pebs.format").number());
  if (!Identify(check.cpu()).hypervisor) return {of_model, of_model >= 4};
  // A hypervisor may hide the baseline. The driver offers XMM registers only where it found it.
  perf::Attr probe = RawEvent(check, kLoadsEvent);
  probe.Sample(Sampler::kIdlePeriod).Precise(1).InterruptRegisters(SiteLoop::kPlantedXmm);
  return {of_model, perf::OpenError(probe) != EINVAL};
}

// The fastest of a few short runs. The first also pages the loop and its buffer in.
double SecondsPerPass(const SiteLoop& loop) {
  constexpr std::uint64_t kPasses = 4000;
  double least = std::numeric_limits<double>::max();
  for (int run = 0; run < 4; ++run) {
    const auto start = std::chrono::steady_clock::now();
    loop.Run(kPasses);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    least = std::min(least, elapsed.count() / kPasses);
  }
  constexpr double kFastestConceivable = 2e-9;  // for a clock that is too coarse to see the run
  return std::max(least, kFastestConceivable);
}

bool MayRdpmc(const perf::Event& event) {
  return OpenOrFail(perf::Ring::Map(event, 0), "an event's first page").page().cap_user_rdpmc != 0;
}

}  // namespace

Sampler::Sampler(Context& check)
    : check_(check),
      traits_(TraitsOf(check)),
      loop_(SiteLoopCopy(0)),
      seconds_per_pass_(SecondsPerPass(loop_)) {
  if (traits_.format == 0) Skip("PEBS format 0, of the Core 2, is not checked");
}

unsigned Sampler::counters() const {
  if (traits_.architectural())
    return std::popcount(Known(Read(check_.cpu(), "pebs.general"_field)));
  const unsigned general = std::popcount(GeneralCounters(check_.cpu()));
  const Expected* stated = check_.Find("pebs.counters");
  if (stated == nullptr) return std::min(general, 4U);
  // Microcode that makes TSX safe on Skylake needs general counter 3 for itself.
  const bool yields_to_tsx = check_.core_pmu().Read("allow_tsx_force_abort").value_or("1") == "0";
  const unsigned of_model = std::popcount(stated->number()) - (yields_to_tsx ? 1 : 0);
  // Leaf 0xA of a hybrid part holds only what its core types share.
  const bool beyond_leaf = IsSet(check_.cpu(), "perfmon.hybrid"_field) && HasModelsCounters(check_);
  return beyond_leaf ? of_model : std::min(general, of_model);
}

Source Sampler::Primary() const {
  if (traits_.basic_only()) return Loads();
  return {"branches", check_.expected("pebs.branch_event").number(), &SiteLoop::branch};
}

Source Sampler::MemorySource(Source source) const {
  if (check_.expected("pebs.memory_events").number() == 0) {
    Skip("this core cannot sample all loads and stores precisely");
  }
  return source;
}

Source Sampler::Loads() const { return MemorySource({"loads", kLoadsEvent, &SiteLoop::load}); }
Source Sampler::Stores() const { return MemorySource({"stores", kStoresEvent, &SiteLoop::store}); }

void Sampler::RequireRegisters() const {
  if (traits_.basic_only()) Skip("without the PEBS baseline, a record holds no registers");
}

void Sampler::RequireCounters(unsigned count) const {
  if (counters() < count) Skip(fmt::format("fewer than {} counters can write records", count));
}

std::uint64_t Sampler::Period(std::uint64_t least, double records_per_interrupt) const {
  const Pace pace{1, seconds_per_pass_ * records_per_interrupt};
  return PlanSampling(pace, MaxSampleRate(), {.least_period = least, .attempt = check_.attempt()})
      .period;
}

std::uint64_t Sampler::BatchedPeriod(std::uint64_t least) const {
  return Period(least, kLeastBatch);
}

std::uint64_t Sampler::FillingPeriod(std::uint64_t batch) const {
  const Pace pace{1, seconds_per_pass_ * static_cast<double>(batch)};
  return PlanSampling(pace, MaxSampleRate(), {.least_period = kShortPeriod}).period;
}

std::uint64_t Sampler::SingleRecordPeriod() const { return Period(kCountedPeriod, 1); }

perf::Attr Sampler::Precise(const Source& source, std::uint64_t period,
                            std::uint64_t fields) const {
  return RawEvent(check_, source.config)
      .Sample(period, PERF_SAMPLE_IP | fields)
      .Precise(traits_.has_eventing_ip() ? 2 : 1);
}

perf::Attr Sampler::WithPass(const Source& source, std::uint64_t period,
                             std::uint64_t fields) const {
  RequireRegisters();
  return Precise(source, period, fields).InterruptRegisters(1U << SiteLoop::kPassRegister);
}

perf::Attr Sampler::PlainTwin() const {
  // This encoding of all branches exists only for PEBS.
  constexpr std::uint64_t kPreciseOnlyBranches = 0x04c4;
  const std::uint64_t config = Primary().config;
  return config == kPreciseOnlyBranches ? HardwareEvent(check_, PERF_COUNT_HW_BRANCH_INSTRUCTIONS)
                                        : RawEvent(check_, config);
}

perf::Recorder Sampler::Open(std::vector<perf::Attr> attrs, perf::Target target) {
  attrs.front().Pinned();
  return OpenOrFail(perf::Recorder::Open(std::move(attrs), {target, kRingBytes}),
                    "a precise event");
}

perf::Recording Sampler::Record(std::vector<perf::Attr> attrs, std::uint64_t passes) const {
  return RequireUndisturbed(Open(std::move(attrs)).Record([&] { loop_.Run(passes); }));
}

Stream Sampler::StreamOf(const Source& source, const perf::Recording& recording,
                         std::size_t member) const {
  const bool shared = recording.ids.size() > 1;
  Stream stream = pebs::StreamOf(source.name, loop_.code, recording.records,
                                 shared ? std::optional(recording.ids.at(member)) : std::nullopt);
  stream.restarts = recording.context_switches;
  return stream;
}

Stream Sampler::Sample(const Source& source, const perf::Attr& attr, std::uint64_t samples) const {
  Stream stream = StreamOf(source, Record({attr}, PassesFor(samples, attr.raw.sample_period)));
  check_.Record("period", attr.raw.sample_period);
  check_.Record("samples", stream.samples.size());
  return stream;
}

Quota Sampler::Shared(Quota quota, std::uint64_t rival_records) const {
  if (traits_.names_owner()) return quota;
  quota.rival_records = rival_records;
  quota.silent_share = check_.tolerance("pebs.silent_loss").bound;
  return quota;
}

Findings Sampler::JudgeCount(const Stream& stream, const Quota& quota) const {
  return pebs::JudgeCount(stream, quota, check_.tolerance("pebs.record_delay"),
                          check_.tolerance("pebs.switch_loss"));
}

Findings Sampler::JudgeSite(const Stream& stream, const Source& source) const {
  const Site& site = loop_.*source.site;
  return pebs::JudgeSite(stream, traits_.has_eventing_ip() ? site.ip : site.next,
                         check_.tolerance("pebs.stray_samples"));
}

Findings Sampler::Judge(const Stream& stream, const Source& source, const Quota& quota) const {
  const bool all_collided = stream.lost != 0 && stream.InLoop().empty();
  const Findings findings =
      stream.samples.empty() || all_collided ? Findings{} : JudgeSite(stream, source);
  return findings.empty() ? JudgeCount(stream, quota) : findings;
}

bool Batches(const Context& check, const perf::Event& event) {
  if (MayRdpmc(event)) return false;
  const perf::Attr control = HardwareEvent(check, PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
  if (!MayRdpmc(OpenOrFail(perf::Event::Open(control), "a plain event"))) {
    Skip("RDPMC is switched off, and only its permission shows which events batch");
  }
  return true;
}

}  // namespace pmuvet::pebs
