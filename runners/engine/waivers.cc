#include "runners/engine/waivers.h"

#include <fmt/core.h>

#include <algorithm>

#include "fixtures/support/text.h"

namespace pmuvet {
namespace {

bool IsAbout(const Waiver& waiver, const Result& result) {
  return Matches(waiver.checks, result.id) && Matches(waiver.scope.cores, result.core);
}

bool HasFields(const Finding& finding, const std::map<std::string, Patterns>& fields) {
  return std::ranges::all_of(fields, [&](const auto& wanted) {
    const auto field = finding.fields.find(wanted.first);
    return field != finding.fields.end() && Matches(wanted.second, field->second);
  });
}

// `finding` is null for a result that has none, which a waiver of a defect cannot cover.
bool Covers(const Waiver& waiver, const Result& result, const Finding* finding) {
  if (!IsAbout(waiver, result)) return false;
  const Outcome outcome =
      finding != nullptr && finding->unconfirmed ? Outcome::kError : result.outcome;
  const auto names = [&](Outcome one) { return std::ranges::count(waiver.outcomes, Name(one)); };
  if (names(outcome) == 0 && names(result.outcome) == 0) return false;
  if (finding == nullptr) return waiver.defect.empty() && Matches(waiver.what, result.reason);
  // Nobody has seen the findings that were left out, so only a waiver of the whole check will do.
  if (result.measurements.contains(kFindingsLeftOut)) {
    return waiver.defect.empty() && waiver.what.empty();
  }
  return (waiver.defect.empty() || waiver.defect == finding->defect) &&
         Matches(waiver.what, finding->what);
}

// Of a check that had findings and then could not go on. A waiver of the findings leaves this.
std::optional<Result> PartNotReached(const Result& result) {
  const auto ended = result.measurements.find(kEndedEarly);
  if (ended == result.measurements.end()) return std::nullopt;
  return Result{.id = result.id,
                .core = result.core,
                .outcome = FromName<Outcome>(ended->second).value(),
                .reason = result.unchecked};
}

std::string Describe(const Waiver& waiver) {
  std::string text = waiver.reason;
  if (!waiver.link.empty()) text += " " + waiver.link;
  if (!waiver.expires.empty()) text += " (until " + waiver.expires + ")";
  return text;
}

bool WasUsed(const Waiver& waiver, const std::vector<Result>& results) {
  return std::ranges::any_of(results, [&](const Result& result) {
    const auto by = result.measurements.find(kWaivedBy);
    return by != result.measurements.end() &&
           (by->second + ", ").find(waiver.source + ", ") != std::string::npos;
  });
}

}  // namespace

Waivers::Waivers(const std::vector<Defect>& defects, const std::vector<Waiver>& waivers,
                 const Circumstances& machine, const std::string& today) {
  for (const Defect& defect : defects) {
    if (defect.scope.Covers(machine)) defects_.push_back(&defect);
  }
  for (const Waiver& waiver : waivers) {
    if (!waiver.expires.empty() && waiver.expires < today) {
      expired_.push_back(&waiver);
    } else {
      (waiver.scope.Covers(machine) ? in_force_ : for_other_machines_).push_back(&waiver);
    }
  }
}

void Waivers::NameDefect(const Result& result, Finding& finding) const {
  for (const Defect* defect : defects_) {
    if (!Matches(defect->checks, result.id) || !Matches(defect->scope.cores, result.core) ||
        !Matches(defect->code, finding.code) || !HasFields(finding, defect->fields) ||
        !Matches(defect->what, finding.what) || !Matches(defect->expected, finding.expected) ||
        !Matches(defect->observed, finding.observed) || !Matches(defect->detail, finding.detail)) {
      continue;
    }
    finding.defect = defect->id;
    finding.layer = FromName<Layer>(defect->layer).value();
    finding.detail +=
        fmt::format("{}known defect: {} ({})", finding.detail.empty() ? "" : "; ", defect->title,
                    defect->fixed_by.empty() ? "no fix is known" : "fixed by " + defect->fixed_by);
    return;
  }
}

void Waivers::NameDefects(Result& result) const {
  for (Finding& finding : result.findings) NameDefect(result, finding);
}

void Waivers::Waive(Result& result) const {
  std::vector<const Waiver*> used;
  const auto is_covered = [&](const Result& whole, const Finding* finding) {
    const auto waiver = std::ranges::find_if(
        in_force_, [&](const Waiver* candidate) { return Covers(*candidate, whole, finding); });
    if (waiver == in_force_.end()) return false;
    if (std::ranges::count(used, *waiver) == 0) used.push_back(*waiver);
    return true;
  };
  if (result.findings.empty() && !is_covered(result, nullptr)) return;
  for (const Finding& finding : result.findings) {
    if (!is_covered(result, &finding)) return;
  }
  std::optional<Result> rest = PartNotReached(result);
  if (rest && is_covered(*rest, nullptr)) rest.reset();

  std::vector<std::string> reasons;
  std::vector<std::string> sources;
  for (const Waiver* waiver : used) {
    reasons.push_back(Describe(*waiver));
    sources.push_back(waiver->source);
  }
  result.measurements[kWaivedBy] = Join(sources, ", ");
  if (rest) {
    result.reason = fmt::format("{} [waived: {}]", rest->reason, result.reason);
    result.outcome = rest->outcome;
    return;
  }
  result.measurements[kWaivedOutcome] = Name(result.outcome);
  result.reason =
      fmt::format("{} [{}: {}]", Join(reasons, "; "), Name(result.outcome), result.reason);
  result.outcome = Outcome::kWaived;
}

std::vector<std::string> Waivers::Notes(const std::vector<Result>& results) const {
  std::vector<std::string> notes;
  std::vector<std::string> elsewhere;
  notes.reserve(expired_.size());
  for (const Waiver* waiver : expired_) {
    notes.push_back(fmt::format("the waiver at {} expired on {} and waives nothing: {}",
                                waiver->source, waiver->expires, waiver->reason));
  }
  for (const Waiver* waiver : in_force_) {
    if (WasUsed(*waiver, results)) continue;
    const bool ran = std::ranges::any_of(results, [&](const Result& result) {
      return IsAbout(*waiver, result) && result.outcome != Outcome::kSkip;
    });
    if (ran) {
      notes.push_back(
          fmt::format("the waiver at {} is unused: {}", waiver->source, waiver->reason));
    } else {
      elsewhere.push_back(waiver->source);
    }
  }
  for (const Waiver* waiver : for_other_machines_) elsewhere.push_back(waiver->source);
  if (!elsewhere.empty()) {
    notes.push_back("unused waivers, for other machines or checks: " + Join(elsewhere, ", "));
  }
  return notes;
}

}  // namespace pmuvet
