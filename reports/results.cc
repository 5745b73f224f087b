#include "reports/results.h"

#include <algorithm>

#include "fixtures/support/text.h"

namespace pmuvet {

std::map<std::string, std::string> PublishedMeasurements(const Result& result) {
  std::map<std::string, std::string> all = result.measurements;
  if (result.ended_early) all["ended_early"] = Name(*result.ended_early);
  if (result.findings_left_out != 0)
    all["findings_left_out"] = std::to_string(result.findings_left_out);
  if (!result.waived_by.empty()) all["waived_by"] = Join(result.waived_by, ", ");
  if (result.waived_outcome) all["waived_outcome"] = Name(*result.waived_outcome);
  return all;
}

void SeparateMeasurements(Result& stored) {
  const auto take = [&](const char* key) {
    const auto entry = stored.measurements.extract(key);
    return entry ? entry.mapped() : "";
  };
  stored.ended_early = FromName<Outcome>(take("ended_early"));
  stored.findings_left_out = ParseDigits(take("findings_left_out"), 10).value_or(0);
  stored.waived_outcome = FromName<Outcome>(take("waived_outcome"));
  // A file's name may have a comma too, but each source ends in ":line".
  const std::string sources = take("waived_by");
  for (std::size_t start = 0; start < sources.size();) {
    const std::size_t end = std::min(sources.find(", ", sources.find(':', start)), sources.size());
    stored.waived_by.push_back(sources.substr(start, end - start));
    start = end + 2;
  }
}

std::string Name(Verdict verdict) {
  if (verdict == Verdict::kConforms) return "conforms";
  return verdict == Verdict::kMismatch ? "mismatch" : "incomplete";
}

Verdict VerdictOf(const HostResults& host) {
  const auto any = [&](Outcome outcome) {
    return std::ranges::count(host.results, outcome, &Result::outcome) != 0;
  };
  if (any(Outcome::kFail)) return Verdict::kMismatch;
  const bool complete = host.incomplete_because.empty() && any(Outcome::kPass) &&
                        !any(Outcome::kBlocked) && !any(Outcome::kError);
  return complete ? Verdict::kConforms : Verdict::kIncomplete;
}

Verdict VerdictOf(const Results& results) {
  Verdict worst = results.hosts.empty() ? Verdict::kIncomplete : Verdict::kConforms;
  for (const HostResults& host : results.hosts) {
    const Verdict verdict = VerdictOf(host);
    if (verdict == Verdict::kMismatch) return verdict;
    if (verdict == Verdict::kIncomplete) worst = verdict;
  }
  return worst;
}

ExitStatus ExitStatusOf(const Results& results) {
  const Verdict verdict = VerdictOf(results);
  if (verdict == Verdict::kConforms) return kExitConforms;
  return verdict == Verdict::kMismatch ? kExitMismatch : kExitIncomplete;
}

}  // namespace pmuvet
