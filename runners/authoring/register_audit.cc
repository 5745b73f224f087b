#include "runners/authoring/register_audit.h"

#include "expectations/loader/matching.h"
#include "runners/engine/host_facts.h"
#include "runners/engine/plan.h"

namespace pmuvet {

std::vector<Violation> AuditRegisters(const Snapshot& capture) {
  if (capture.arch != Arch::kX86) return {};
  const Snapshot machine{.cpus = capture.cpus};
  const Match match{.cores = SortCores(machine)};
  const Subject subject{machine, match, DefaultProfile(machine)};
  std::vector<Violation> breaches;
  for (const Check& check : AllChecks()) {
    if (check.kind != Kind::kStatic || check.arch() != Arch::kX86) continue;
    for (const CoreType& core : match.cores) {
      Result result;
      Context context(subject, core, *core.cpus.front(), result);
      if (context.MeetsNeeds(check)) context.RunBody(check);
      for (const Finding& finding : result.findings) {
        // What follows a semicolon says where the bits are, and on which CPUs.
        const std::string why = finding.detail.substr(0, finding.detail.find(';'));
        breaches.push_back({.check = check.id,
                            .what = finding.what,
                            .text = fmt::format("is {}, but should be {} ({})", finding.observed,
                                                finding.expected, why)});
        if (check.scope == Scope::kEachCoreType) breaches.back().cpu = core.cpus.front()->number;
      }
      if (check.scope == Scope::kMachine) break;
    }
  }
  return breaches;
}

}  // namespace pmuvet
