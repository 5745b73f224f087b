#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

#include "expectations/expectation.h"
#include "fixtures/check/check.h"
#include "fixtures/check/result.h"
#include "fixtures/check/stop.h"
#include "fixtures/check/tolerance.h"
#include "fixtures/machine/snapshot.h"

namespace pmuvet {

// What is being judged. It is the same for every check of one host.
struct Subject {
  const Snapshot& machine;
  const Match& match;
  Profile profile = Profile::kMetal;
  const Snapshot* host = nullptr;  // with `judge --host`: the host of this guest
  bool long_run = false;           // --long
};

// The value; without one, the check is skipped if this input cannot show it, and else is blocked.
template <typename T>
T Known(const Probed<T>& probed) {
  if (probed.known()) return *probed;
  if (probed.gap().kind == Gap::kNotRecorded) Skip(probed.gap().why);
  Block(probed.gap().why);
}

// All that the body of a check sees, and where it says what it found.
class Context {
 public:
  static constexpr int kAttempts = 6;

  Context(const Subject& subject, const CoreType& core, const Cpu& cpu, Result& result,
          bool after_failure = false)
      : subject_(subject), core_(core), cpu_(cpu), result_(result), after_failure_(after_failure) {}

  const Snapshot& machine() const { return subject_.machine; }
  const Match& match() const { return subject_.match; }
  Profile profile() const { return subject_.profile; }
  const Snapshot* host() const { return subject_.host; }
  bool long_run() const { return subject_.long_run; }
  // Whether a check that this one comes after has failed. Only then may it avoid a bad counter.
  bool after_failure() const { return after_failure_; }
  // For a check of the whole machine, these are its first visible core type and that type's CPU.
  const CoreType& core() const { return core_; }
  const Cpu& cpu() const { return cpu_; }
  // Skips on a dump.
  const System& system() const;
  // The sysfs files of this CPU's core PMU. Blocks if there is none.
  const Files& core_pmu() const;

  // Null if the model is unknown or its file leaves the key out.
  const Expected* Find(std::string_view key) const;
  // Blocks on an unknown model, and skips if the file leaves the key out.
  const Expected& expected(std::string_view key) const;
  Tolerance tolerance(std::string_view key) const;

  // A check passes only if it called one of these three, and none had a finding.
  void Report(Findings findings);
  bool Expect(bool holds, Finding otherwise);
  template <typename Want, typename Got>
  bool ExpectEq(std::string what, const Want& want, const Got& got, Layer layer) {
    return Expect(want == got,
                  {std::move(what), fmt::format("{}", want), fmt::format("{}", got), layer});
  }

  // Any finding shows that the check's `unit` is missing or dead, so all that needs it is blocked.
  void ReportUnusable() { unusable_ = true; }
  // Has the summary say what the check left out, and why.
  void LeaveUnchecked(std::string what) { result_.unchecked = std::move(what); }

  // Keeps a measurement in the results, on a pass too.
  template <typename T>
  void Record(const std::string& name, const T& value) {
    result_.measurements[name] = fmt::format("{}", value);
  }
  // The result's one-line reason. Without it, a failure is summed up from its findings.
  void Summarize(std::string reason) { result_.reason = std::move(reason); }

  // Calls `measure(attempt)`, from 0, until it does not throw Disturbed; after kAttempts the check
  // is an error. A Disturbed that leaves the body starts the body again, unless it has a finding.
  template <typename Function>
  auto Measure(Function measure) {
    for (int attempt = 0;; ++attempt) {
      try {
        return measure(attempt);
      } catch (const Disturbed& disturbance) {
        NoteDisturbance(attempt, disturbance);
      }
    }
  }
  // How often the body has been started again. A sampling check lengthens its period by it.
  int attempt() const { return attempt_; }

  // For the engine and tests: these settle the result's outcome.
  // False if a need was not met.
  bool MeetsNeeds(const Check& check);
  void RunBody(const Check& check);

 private:
  void NoteDisturbance(int attempt, const Disturbed& disturbance);
  void Settle(const Check& check, const Stop& ending);

  const Subject& subject_;
  const CoreType& core_;
  const Cpu& cpu_;
  Result& result_;
  bool after_failure_;
  bool unusable_ = false;
  int attempt_ = 0;
  int disturbances_ = 0;
  bool judged_ = false;
};

// A finding that cites where the expected value is written.
Finding Citing(const Expected& expected, Finding finding);

}  // namespace pmuvet
