#include "runners/authoring/register_audit.h"

#include "expectations/loader/matching.h"
#include "runners/engine/host_facts.h"
#include "runners/engine/plan.h"
#include "suites/common/invariants.h"

namespace pmuvet {

std::vector<Violation> AuditRegisters(const Snapshot& capture) {
  if (capture.arch != Arch::kX86) return {};
  const Snapshot machine{.cpus = capture.cpus};
  const Match match{.cores = SortCores(machine)};
  const Subject subject{machine, match, DefaultProfile(machine)};
  std::vector<Violation> violations;
  for (const Check& check : AllChecks()) {
    if (check.kind != Kind::kStatic || check.arch() != Arch::kX86) continue;
    for (const CoreType& core : match.cores) {
      Result result;
      Context context(subject, core, *core.cpus.front(), result);
      if (context.MeetsNeeds(check)) context.RunBody(check);
      for (const Finding& finding : result.findings) {
        const auto cause = finding.fields.find(kRequiredBy);
        const std::string& why = cause != finding.fields.end() ? cause->second : finding.detail;
        violations.push_back({.check = check.id,
                              .what = finding.what,
                              .text = fmt::format("is {}, but should be {} ({})", finding.observed,
                                                  finding.expected, why)});
        if (check.scope == Scope::kEachCoreType) violations.back().cpu = core.cpus.front()->number;
      }
      if (check.scope == Scope::kMachine) break;
    }
  }
  return violations;
}

}  // namespace pmuvet
