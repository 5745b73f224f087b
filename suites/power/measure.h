#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "fixtures/check/context.h"
#include "fixtures/measure/pace.h"
#include "fixtures/perf/recorder.h"
#include "fixtures/workloads/labels.h"
#include "suites/power/event_code.h"
#include "suites/power/mmcr.h"
#include "suites/power/sample_oracles.h"
#include "suites/power/trials.h"

// How the live POWER checks open events and take samples.
namespace pmuvet::power {

// The prerequisites of every check that reads registers out of samples.
inline const std::vector<std::string> kAfterSampledRegisters = {"power.sampling.one_per_period",
                                                                "power.regs.accepted_mask"};

// Puts the trials to the kernel. No event is ever enabled.
void CheckTrials(Context& check, const Trials& trials);

// The errno for each bit of the mask that `ask` puts into a copy of `event`.
ErrorsByBit TryEachRegister(const perf::Attr& event,
                            perf::Attr& (perf::Attr::*ask)(std::uint64_t mask));

// Events that the model must accept. A refusal ends the check. They are pinned, so that they do not
// take turns with an ordinary profiler's.
perf::Recorder OpenRecorder(Attrs attrs);

// How fast the loop raises the event. An event that never counts throws Fatal.
Pace PaceOf(const perf::Attr& event, const Loop& loop);

// A period and a length for about so many samples.
SamplingPlan Plan(const Pace& pace, std::uint64_t samples, int attempt);

struct SampledRun {
  std::uint64_t period = 0;
  std::uint64_t count = 0;  // of the leader
  Samples samples;
};

// Runs the loop for about `samples` overflows of the first event, which has its sample fields set
// and gets its period here. A disturbed run is taken again.
SampledRun SampleLoop(Context& check, std::vector<perf::Attr> attrs, const Loop& loop,
                      std::uint64_t samples);

// Some measurements are void if the thread is switched out, as it will be in a run that keeps to a
// low sample rate. They take a burst of two samples, and rest before it to keep the rate on
// average.
SamplingPlan PlanBurst(const Pace& pace, int attempt);
void RestBeforeBurst();

// Like SampleLoop, for one burst in which the thread kept its CPU.
SampledRun SampleBurst(Context& check, Attrs attrs, const Loop& loop);

// Newer kernels withhold the registers of a user-only sample that skids into the kernel. If all
// samples lack them, that is no skid, and they stay for an oracle to fail on.
Samples WithRegisters(Samples samples);

// The samples that interrupted `code`, by their nip. If there is none, throws Fatal.
Samples Interrupting(Samples samples, CodeRange code);

// `leader` as it samples the registers of `mask`. It has the PMU to itself, so that they show no
// other event, and asks for no IP, as the driver drops a sample whose SIAR it cannot use for one.
perf::Attr SamplingRegisters(perf::Attr leader, std::uint64_t mask);

// Holds the control registers against what a group must program. An event that never counts shows
// all the same, as a silent member behind a leader that does.
class MmcrProbe {
 public:
  explicit MmcrProbe(Context& check) : check_(check) {}

  void Hold(const CodedGroup& group, Topic topic, const std::string& when = "");
  // While `attrs` run, which must mean the same as `group`.
  void Hold(const CodedGroup& group, const std::vector<Topic>& topics, Attrs attrs,
            const std::string& when);

 private:
  Context& check_;
  std::map<std::uint64_t, Pace> paces_;  // by the leader's code: timing costs more than a run
};

// `event` behind a leader that counts instructions on another PMC.
CodedGroup BehindLeader(const CodedEvent& event);

}  // namespace pmuvet::power
