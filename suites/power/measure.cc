#include "suites/power/measure.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <thread>

#include "fixtures/measure/open.h"
#include "fixtures/measure/undisturbed.h"
#include "fixtures/support/text.h"
#include "fixtures/workloads/power.h"
#include "suites/power/model.h"

namespace pmuvet::power {
namespace {

constexpr std::uint64_t kBurstSamples = 2;

SampledRun SampleOnce(Attrs attrs, const Loop& loop, const SamplingPlan& plan,
                      perf::Tolerated tolerated = {}) {
  attrs.front().Sample(plan.period, 0);
  perf::Recording recording = RequireUndisturbed(
      OpenRecorder(std::move(attrs)).Record([&] { loop(plan.passes); }), tolerated);
  return {plan.period, recording.reading.count(), std::move(recording.records.samples)};
}

}  // namespace

void CheckTrials(Context& check, const Trials& trials) {
  std::size_t refused = 0;
  check.Report(JudgeTrials(trials, [&](const Attrs& attrs) -> GroupFate {
    perf::Group group;
    for (const perf::Attr& attr : attrs) {
      if (const int error = group.Add(attr)) {
        ++refused;
        return {group.size(), error};
      }
    }
    return {group.size()};
  }));
  check.Record("tried", trials.size());
  check.Record("refused", refused);
}

ErrorsByBit TryEachRegister(const perf::Attr& event,
                            perf::Attr& (perf::Attr::*ask)(std::uint64_t mask)) {
  ErrorsByBit errors{};
  for (unsigned bit = 0; bit < errors.size(); ++bit) {
    perf::Attr attr = event;
    errors[bit] = perf::OpenError((attr.*ask)(Bit(bit)));
  }
  return errors;
}

perf::Recorder OpenRecorder(Attrs attrs) {
  attrs.front().Pinned();
  CodedGroup group;
  for (const perf::Attr& attr : attrs) group.push_back({attr.raw.config, attr.raw.config1});
  return OpenOrFail(perf::Recorder::Open(attrs), Describe(group));
}

Pace PaceOf(const perf::Attr& event, const Loop& loop) {
  // This first run also tells a dead counter from one that somebody else holds.
  // A marked event counts only a random few of its instructions, and may need the longer run.
  constexpr std::uint64_t kFewPasses = 2000;
  constexpr std::uint64_t kManyPasses = 200'000;
  perf::Recorder counter = OpenRecorder({event.Counting()});
  const auto counts = [&](std::uint64_t passes) {
    return RequireUndisturbed(counter.Record([&] { loop(passes); })).reading.count() != 0;
  };
  if (!counts(kFewPasses) && !counts(kManyPasses)) {
    throw Fatal({"count", "more than 0", "0", Layer::kSilicon,
                 fmt::format("event {} over {} passes", Hex(event.raw.config), kManyPasses)});
  }
  const Pace pace = MeasurePace(perf::Attr(event).Pinned(), loop);
  if (pace.events_per_pass == 0) throw Disturbed("the event left the PMU while it was timed");
  return pace;
}

SamplingPlan Plan(const Pace& pace, std::uint64_t samples, int attempt) {
  return PlanSampling(pace, MaxSampleRate(), {.samples = samples, .attempt = attempt});
}

SampledRun SampleLoop(Context& check, std::vector<perf::Attr> attrs, const Loop& loop,
                      std::uint64_t samples) {
  const Pace pace = check.Retry([&] { return PaceOf(attrs.front(), loop); });
  return check.Retry([&] { return SampleOnce(attrs, loop, Plan(pace, samples, check.attempt())); });
}

SamplingPlan PlanBurst(const Pace& pace, int attempt) {
  return PlanSampling(pace, std::numeric_limits<std::uint64_t>::max(),
                      {.samples = kBurstSamples, .attempt = attempt});
}

void RestBeforeBurst() {
  // Setting a period interrupts once more.
  std::this_thread::sleep_for(
      std::chrono::duration<double>((kBurstSamples + 1) / InterruptBudget(MaxSampleRate())));
}

SampledRun SampleBurst(Context& check, Attrs attrs, const Loop& loop) {
  const Pace pace = check.Retry([&] { return PaceOf(attrs.front(), loop); });
  return check.Retry([&] {
    RestBeforeBurst();
    return SampleOnce(attrs, loop, PlanBurst(pace, check.attempt()), {.context_switches = false});
  });
}

Samples WithRegisters(Samples samples) {
  const auto withheld = [](const perf::Sample& sample) {
    return sample.interrupt_registers.abi == PERF_SAMPLE_REGS_ABI_NONE;
  };
  if (!std::ranges::all_of(samples, withheld)) std::erase_if(samples, withheld);
  return samples;
}

Samples Interrupting(Samples samples, CodeRange code) {
  const std::size_t taken = samples.size();
  samples = WithRegisters(std::move(samples));
  std::erase_if(samples,
                [&](const perf::Sample& sample) { return !code.Contains(Sampled(sample, kNip)); });
  if (samples.empty()) {
    throw Fatal({"nip", "samples from inside the loop", fmt::format("none of {}", taken)});
  }
  return samples;
}

perf::Attr SamplingRegisters(perf::Attr leader, std::uint64_t mask) {
  leader.raw.exclusive = 1;
  return leader.InterruptRegisters(mask | Bit(kNip));
}

void MmcrProbe::Hold(const CodedGroup& group, Topic topic, const std::string& when) {
  Hold(group, {topic}, AttrsOf(group),
       when.empty() ? Describe(group) : Describe(group) + " " + when);
}

void MmcrProbe::Hold(const CodedGroup& group, const std::vector<Topic>& topics, Attrs attrs,
                     const std::string& when) {
  constexpr std::uint64_t kSamples = 6;
  const std::uint64_t mask = ExpectedRegisters(check_);
  const CountedLoop loop = AdditionLoop();
  attrs.front() = SamplingRegisters(attrs.front(), mask);
  Pace& pace = paces_[group.front().code];
  if (pace.events_per_pass == 0) {
    pace = check_.Retry([&] { return PaceOf(attrs.front(), loop.run); });
  }
  const SampledRun run = check_.Retry(
      [&] { return SampleOnce(attrs, loop.run, Plan(pace, kSamples, check_.attempt())); });
  const Samples samples = Interrupting(run.samples, loop.code);
  const std::vector<MmcrField> fields = ExpectedMmcrs(group, MmcrRulesOf(check_));
  for (const Topic topic : topics) {
    check_.Report(JudgeMmcrs(Select(fields, topic, mask), samples, when));
  }
}

CodedGroup BehindLeader(const CodedEvent& event) {
  const bool on_pmc5 = CodeLayout{}.pmc.Of(event.code) == CodeLayout{}.pmc.Of(kPmc5Instructions);
  return {{on_pmc5 ? OnPmc(1, kAnyInstructions) : kPmc5Instructions}, event};
}

}  // namespace pmuvet::power
