#include "suites/power/branch_records.h"

#include <algorithm>

#include "fixtures/support/text.h"

namespace pmuvet::power {
namespace {

Finding Wrong(const std::string& code, std::string expected, std::string observed,
              std::string detail = "", Layer layer = Layer::kSilicon) {
  Finding finding{"bhrb." + code, std::move(expected), std::move(observed), layer,
                  std::move(detail)};
  finding.code = code;
  return finding;
}

std::optional<Finding> Compare(const perf::Branch& record, const BranchLoop& loop, bool recorded) {
  const auto branch = std::ranges::find(loop.taken, record.from, &LoopBranch::from);
  if (branch == loop.taken.end()) {
    return Wrong("source", "a taken branch", Hex(record.from),
                 "the loop takes no branch from this address");
  }
  const std::string name = fmt::format("the {}", branch->name);
  if (!recorded) return Wrong("kind", "only what the filter asks for", name);
  if (record.to == branch->to) return std::nullopt;
  // Linux finds the target of a direct branch by decoding the instruction.
  return Wrong("target", Hex(branch->to), Hex(record.to), "of " + name,
               branch->indirect ? Layer::kSilicon : Layer::kKernel);
}

}  // namespace

Findings FollowBranches(const Context& check, const std::vector<perf::Sample>& samples,
                        const BranchLoop& loop,
                        const std::function<bool(const LoopBranch&)>& recorded) {
  std::vector<LoopBranch> cycle;
  std::ranges::copy_if(loop.taken, std::back_inserter(cycle), recorded);
  std::map<std::uint64_t, std::optional<Finding>> sources;  // each with what is wrong with it
  double steps = 0;
  double gaps = 0;
  std::uint64_t fullest = 0;
  for (const perf::Sample& sample : samples) {
    std::uint64_t filled = 0;
    auto newer = cycle.end();
    for (const perf::Branch& record : sample.branches) {
      const auto branch = std::ranges::find(cycle, record.from, &LoopBranch::from);
      const bool known = branch != cycle.end();
      // The source of the oldest target may have rolled out; before ISA 3.1 an interrupt leaves
      // records too. Neither says anything about the loop.
      if (loop.code.Contains(record.from) && !sources[record.from]) {
        sources[record.from] = Compare(record, loop, known);
      }
      if (known && newer != cycle.end()) {
        ++steps;
        if (std::next(branch) != (newer == cycle.begin() ? cycle.end() : newer)) ++gaps;
      }
      filled += known && branch->indirect ? 2 : 1;  // a branch through a register takes two slots
      newer = branch;
    }
    fullest = std::max(fullest, filled);
  }

  if (fullest == 0) return {Wrong("records", "branches of the loop", "only empty stacks")};
  Findings findings;
  const auto note = [&](const std::optional<Finding>& finding) {
    if (finding) findings.push_back(*finding);
  };
  for (const auto& [from, finding] : sources) note(finding);
  for (const LoopBranch& branch : cycle) {
    if (sources.contains(branch.from)) continue;
    note(Wrong("missing", fmt::format("records of the {}", branch.name), "none"));
  }
  if (!findings.empty()) return findings;

  const Finding order = Wrong("order", "each record the branch before the last",
                              fmt::format("{} of {} out of turn", gaps, steps));
  note(check.tolerance("power.bhrb.gap_share").Exceeded(gaps / std::max(steps, 1.0), order));
  const std::uint64_t slots = check.expected("power.bhrb.slots").number();
  const Finding depth = Wrong("depth", fmt::format("{} slots", slots),
                              fmt::format("{} in the fullest stack", fullest));
  const Tolerance unfilled = check.tolerance("power.bhrb.unfilled_slots");
  note(fullest > slots ? depth : unfilled.Exceeded(static_cast<double>(slots - fullest), depth));
  return findings;
}

}  // namespace pmuvet::power
