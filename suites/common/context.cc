#include "suites/common/context.h"

#include <gtest/gtest-spi.h>

#include <algorithm>

#include "fixtures/machine/identity.h"
#include "suites/common/dead_counters.h"

namespace pmuvet {
namespace {

// A broken unit can be wrong in every sample; the first findings tell the story.
constexpr std::size_t kMostFindings = 64;

std::string SumUp(const Findings& findings) {
  const Finding& first = findings.front();
  std::string text =
      fmt::format("{}: expected {}, observed {}", first.what, first.expected, first.observed);
  if (findings.size() > 1) text += fmt::format(" (and {} more)", findings.size() - 1);
  return text;
}

// How `work` ended.
template <typename Function>
Stop Ending(Function work) {
  try {
    work();
    return {Outcome::kPass, ""};
  } catch (const Stop& stop) {
    return stop;
  } catch (const std::exception& error) {
    return {Outcome::kError, error.what()};
  }
}

}  // namespace

const System& Context::system() const {
  if (!machine().system.known()) Skip(machine().system.gap().why);
  return *machine().system;
}

const Files& Context::core_pmu() const {
  const auto found = system().pmus.find(CorePmuName(system(), cpu_.number));
  if (found == system().pmus.end()) {
    Block(fmt::format("the kernel has no core PMU for CPU {}", cpu_.number));
  }
  return found->second;
}

const Expected* Context::Find(std::string_view key) const {
  const auto found = core_.expected.find(key);
  return found == core_.expected.end() ? nullptr : &found->second;
}

const Expected& Context::expected(std::string_view key) const {
  if (const Expected* found = Find(key)) return *found;
  if (!core_.known) Block("no expectation file describes this CPU");
  Skip(fmt::format("{} does not state {}", match().file, key));
}

Tolerance Context::tolerance(std::string_view key) const {
  const Expected& stated = expected(key);
  return {.bound = stated.bound,
          .gross = stated.gross,
          .provisional = stated.evidence == Evidence::kProvisional,
          .evidence = Name(stated.evidence),
          .source = stated.source};
}

void Context::Report(Findings findings) {
  judged_ = true;
  for (Finding& finding : findings) result_.findings.push_back(std::move(finding));
}

bool Context::Expect(bool holds, Finding otherwise) {
  judged_ = true;
  if (!holds) result_.findings.push_back(std::move(otherwise));
  return holds;
}

void Context::NoteDisturbance(int attempt, const Disturbed& disturbance) {
  Record("retries", ++disturbances_);
  Record("last_disturbance", disturbance.what());
  if (attempt + 1 < kAttempts) return;
  throw Stop(Outcome::kError,
             fmt::format("disturbed in all {} attempts: {}", kAttempts, disturbance.what()));
}

bool Context::MeetsNeeds(const Check& check) {
  // "Does not apply" outranks "cannot run", in whatever order the needs are listed.
  std::optional<Stop> unmet;
  for (const Need& need : check.needs) {
    const Stop ending = Ending([&] { need.require(*this); });
    if (ending.outcome() == Outcome::kPass) continue;
    if (!unmet || ending.outcome() == Outcome::kSkip) unmet = ending;
    if (ending.outcome() == Outcome::kSkip) break;
  }
  if (unmet) Settle(check, *unmet);
  return !unmet;
}

void Context::RunBody(const Check& check) {
  testing::TestPartResultArray assertions;
  const testing::ScopedFakeTestPartResultReporter capture(&assertions);
  const auto attempt_body = [&](int attempt) {
    attempt_ = attempt;
    try {
      std::vector<perf::Event> on_dead_counters;
      if (after_failure_ && !check.judges_counters) on_dead_counters = OccupyDeadCounters(*this);
      check.body(*this);
    } catch (const Fatal& fatal) {
      Report({fatal.finding()});
    } catch (const Disturbed&) {
      // A wrong answer is never measured again until it comes out right.
      if (result_.findings.empty()) throw;
    }
  };
  const Stop ending = Ending([&] { Measure(attempt_body); });
  for (int i = 0; i < assertions.size(); ++i) {
    const testing::TestPartResult& part = assertions.GetTestPartResult(i);
    if (part.failed()) Report({{"assertion", "it holds", part.message()}});
  }
  Settle(check, ending);
}

void Context::Settle(const Check& check, const Stop& ending) {
  Findings& findings = result_.findings;
  if (findings.empty()) {
    const bool idle = ending.outcome() == Outcome::kPass && !judged_;
    result_.outcome = idle ? Outcome::kError : ending.outcome();
    if (result_.outcome != Outcome::kPass) {
      result_.reason = idle ? "the check compared nothing" : ending.what();
    }
    return;
  }

  if (unusable_ && !std::ranges::all_of(findings, &Finding::unconfirmed))
    result_.unusable = check.unit;
  if (ending.outcome() == Outcome::kBlocked || ending.outcome() == Outcome::kError) {
    Record(kEndedEarly, Name(ending.outcome()));
    LeaveUnchecked(ending.what());
  }
  std::stable_partition(findings.begin(), findings.end(),
                        [](const Finding& finding) { return !finding.unconfirmed; });
  if (result_.reason.empty()) result_.reason = SumUp(findings);
  result_.outcome = Outcome::kFail;
  if (findings.front().unconfirmed) {
    result_.outcome = Outcome::kError;
    result_.reason = "missed a bound that is unconfirmed on real parts: " + result_.reason;
  }
  if (findings.size() > kMostFindings) {
    Record(kFindingsLeftOut, findings.size() - kMostFindings);
    findings.resize(kMostFindings);
  }
  const bool virtualized = Identify(cpu_).hypervisor;
  for (Finding& finding : findings) {
    if (finding.source.empty()) finding.source = check.source;
    if (finding.evidence.empty()) finding.evidence = Name(Evidence::kDerived);
    if (virtualized && finding.layer == Layer::kSilicon) finding.layer = Layer::kHypervisor;
  }
}

Finding Citing(const Expected& expected, Finding finding) {
  finding.source = expected.source;
  finding.evidence = Name(expected.evidence);
  return finding;
}

}  // namespace pmuvet
