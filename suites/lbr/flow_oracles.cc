#include <fmt/core.h>

#include <algorithm>

#include "fixtures/support/text.h"
#include "suites/lbr/oracles.h"

namespace pmuvet::lbr {
namespace {

using perf::Branch;
using perf::IsKernelAddress;
using tours::Edge;
using tours::Tour;

bool IsPadding(const Branch& record) { return record.from == 0 && record.to == 0; }
bool Is(const Branch& record, const Edge& edge) {
  return record.from == edge.from && record.to == edge.to;
}

std::size_t Held(const perf::Sample& sample) {
  return sample.branches.size() - std::ranges::count_if(sample.branches, IsPadding);
}

template <typename Predicate>
std::size_t CountRecords(const Samples& samples, Predicate holds) {
  return std::ranges::count_if(RecordsOf(samples), holds);
}

std::string Locate(const Tour& tour, const Branch& record) {
  return lbr::Locate(tour, record.from) + " -> " + lbr::Locate(tour, record.to);
}

double Share(std::size_t part, std::size_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

std::string InStacks(std::size_t count, const Samples& samples) {
  return fmt::format("{} in {} stacks", count, samples.size());
}

Findings JudgeStrays(const Samples& samples, const Tour& tour) {
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::size_t> strays;
  for (const Branch& record : RecordsOf(samples)) {
    const auto is_it = [&](const Edge& edge) { return Is(record, edge); };
    if (tour.code.Contains(record.from) && std::ranges::none_of(tour.edges, is_it)) {
      ++strays[{record.from, record.to}];
    }
  }
  Findings findings;
  for (const auto& [ends, count] : strays) {
    const auto edge = std::ranges::find(tour.edges, ends.first, &Edge::from);
    const bool known = edge != tour.edges.end();
    findings.push_back(
        {known ? "target of the " + Name(edge->kind) : "record of an untaken branch, or of none",
         known ? lbr::Locate(tour, edge->to) : "no record", lbr::Locate(tour, ends.second),
         Layer::kSilicon,
         fmt::format("at {}, {}", lbr::Locate(tour, ends.first), InStacks(count, samples))});
  }
  return findings;
}

std::size_t MatchingCalls(const perf::Sample& sample, std::span<const Edge> calls) {
  return std::ranges::mismatch(sample.branches, calls, Is).in2 - calls.begin();
}

}  // namespace

std::string Locate(const Tour& tour, std::uint64_t address) {
  if (IsKernelAddress(address)) return "a kernel address";  // reports are passed around
  if (!tour.code.Contains(address)) return Hex(address);
  return fmt::format("{}+{:#x}", tour.name, address - tour.code.begin);
}

std::vector<Branch> RecordsOf(const Samples& samples) {
  std::vector<Branch> records;
  for (const perf::Sample& sample : samples) {
    std::ranges::remove_copy_if(sample.branches, std::back_inserter(records), IsPadding);
  }
  return records;
}

std::vector<Branch> RecordsOf(const Samples& samples, const Edge& edge) {
  std::vector<Branch> records = RecordsOf(samples);
  std::erase_if(records, [&](const Branch& record) { return !Is(record, edge); });
  return records;
}

std::size_t FullestStack(const Samples& samples) {
  std::size_t fullest = 0;
  for (const perf::Sample& sample : samples) fullest = std::max(fullest, Held(sample));
  return fullest;
}

double MeanStack(const Samples& samples) {
  return static_cast<double>(RecordsOf(samples).size()) / static_cast<double>(samples.size());
}

Findings JudgeEdges(const Samples& samples, const Tour& tour, Filter filter,
                    const Capabilities& lbr) {
  Findings findings = JudgeStrays(samples, tour);
  if (!findings.empty()) return findings;
  if ((filter & kAny) != 0 && FullestStack(samples) == 0) {
    return {{"branch records", "some", InStacks(0, samples), Layer::kSilicon,
             "under " + Describe(filter)}};
  }
  for (const Edge& edge : tour.edges) {
    const std::size_t count = RecordsOf(samples, edge).size();
    const Presence presence = PresenceOf(edge.kind, filter);
    if (presence == Presence::kOptional || (presence == Presence::kRequired) == (count != 0)) {
      continue;
    }
    // What the hardware lets through by mistake, the kernel should still drop.
    findings.push_back(
        {fmt::format("{} under {}", Name(edge.kind), Describe(filter)),
         count == 0 ? "recorded" : "left out", InStacks(count, samples),
         count == 0 ? Layer::kSilicon : Layer::kKernel,
         fmt::format("at {}, with the {} filter map", Locate(tour, edge.from), Name(lbr.map))});
  }
  return findings;
}

Findings JudgeDepth(const Samples& samples, std::size_t depth) {
  std::size_t longest = 0;
  for (const perf::Sample& sample : samples) longest = std::max(longest, sample.branches.size());
  if (longest > depth) {
    return {{"records in the longest stack", std::to_string(depth), std::to_string(longest),
             Layer::kKernel, "against caps/branches"}};
  }
  if (FullestStack(samples) == depth) return {};
  return {{"records in the fullest stack", std::to_string(depth),
           std::to_string(FullestStack(samples)), Layer::kSilicon,
           fmt::format("of {} stacks, against caps/branches", samples.size())}};
}

Links CountLinks(const Samples& samples, const Follows& follows) {
  Links links;
  for (const perf::Sample& sample : samples) {
    std::vector<Branch> stack = sample.branches;
    // A return from an interrupt does not break the flow.
    std::erase_if(stack, [](const Branch& record) {
      return IsPadding(record) || IsKernelAddress(record.from) || IsKernelAddress(record.to);
    });
    for (std::size_t age = 1; age < stack.size(); ++age) {
      const Branch &older = stack[age], &newer = stack[age - 1];
      if (age == 1 && Is(older, {newer.from, newer.to})) {
        ++links.doubled_newest;
        continue;
      }
      const std::optional<bool> sound = follows(older, newer);
      links.total += sound.has_value();
      if (sound.value_or(true) || links.broken++ != 0) continue;
      links.first_broken_older = older;
      links.first_broken_newer = newer;
    }
  }
  return links;
}

Links CountLinks(const Samples& samples, const Tour& tour) {
  return CountLinks(samples, [&](const Branch& older, const Branch& newer) -> std::optional<bool> {
    if (!tour.code.Contains(older.from) || !tour.code.Contains(newer.from)) return std::nullopt;
    auto edge = std::ranges::find(tour.edges, older.from, &Edge::from);
    if (edge == tour.edges.end()) return false;
    do {
      if (++edge == tour.edges.end()) edge = tour.edges.begin();
      if (Is(newer, *edge)) return true;
    } while (PresenceOf(edge->kind, kAny) == Presence::kOptional);
    return false;
  });
}

Findings JudgeLinks(const Links& links, const Tour& tour, const Tolerance& broken_share) {
  Findings findings;
  broken_share.Hold(static_cast<double>(links.broken) / static_cast<double>(links.total),
                    {"records out of order", fmt::format("at most {:g}%", 100 * broken_share.bound),
                     fmt::format("{} of {}", links.broken, links.total), Layer::kSilicon,
                     fmt::format("first, {} came after {}", Locate(tour, links.first_broken_newer),
                                 Locate(tour, links.first_broken_older))},
                    findings);
  return findings;
}

Findings JudgeFreeze(const Samples& samples, const Tolerance& overwritten_share) {
  const auto is_user = [](const Branch& record) {
    return !IsPadding(record) && !IsKernelAddress(record.to);
  };
  std::size_t in_user_mode = 0, overwritten = 0;
  for (const perf::Sample& sample : samples) {
    if (sample.in_kernel()) continue;
    ++in_user_mode;
    overwritten += std::ranges::none_of(sample.branches, is_user);
  }
  Findings findings;
  overwritten_share.Hold(
      Share(overwritten, in_user_mode),
      {"user-mode samples without a user-mode branch", "a minority",
       fmt::format("{} of {}", overwritten, in_user_mode), Layer::kSilicon,
       "the interrupt's handler overwrote them: DEBUGCTL's FREEZE_LBRS_ON_PMI has no effect"},
      findings);
  return findings;
}

Findings JudgeCrowding(const Samples& samples, const Tour& tour, Filter filter,
                       const Capabilities& lbr) {
  const bool exact = std::ranges::none_of(tour.edges, [&](const Edge& edge) {
    return HardwareRecords(lbr, edge.kind, filter) &&
           PresenceOf(edge.kind, filter) == Presence::kForbidden;
  });
  if (!exact || FullestStack(samples) >= lbr.depth) return {};
  return {{"records in the fullest stack under " + Describe(filter), std::to_string(lbr.depth),
           std::to_string(FullestStack(samples)), Layer::kSilicon,
           "the hardware records unwanted branches, which the kernel then drops"}};
}

std::string NameIntruders(double unflooded, const std::map<tours::Kind, double>& flooded) {
  std::vector<std::string> names;
  for (const auto& [kind, mean] : flooded) {
    if (2 * mean < unflooded) names.push_back(Name(kind));
  }
  return Join(names, ", ");
}

Findings JudgeNoKernelAddresses(const Samples& samples) {
  // Architectural LBR puts this in place of a source at a level that is filtered out.
  constexpr std::uint64_t kHidden = ~std::uint64_t{0};
  const std::size_t targets =
      CountRecords(samples, [](const Branch& record) { return IsKernelAddress(record.to); });
  const std::size_t sources = CountRecords(samples, [](const Branch& record) {
    return IsKernelAddress(record.from) && record.from != kHidden && !IsKernelAddress(record.to);
  });
  Findings findings;
  if (sources != 0) {
    findings.push_back({"kernel sources in user-only stacks", "0", InStacks(sources, samples),
                        Layer::kKernel, "returns to user mode give away where the kernel lies"});
  }
  if (targets != 0) {
    findings.push_back({"kernel targets in user-only stacks", "0", InStacks(targets, samples),
                        Layer::kKernel, "they give away where the kernel lies"});
  }
  return findings;
}

Findings JudgeUserFilter(const Samples& of_system_calls, std::size_t depth,
                         const Tolerance& shortfall) {
  const std::size_t fullest = FullestStack(of_system_calls);
  Findings findings;
  shortfall.Hold(1 - Share(fullest, depth),
                 {"records in the fullest user-only stack",
                  fmt::format("at least {:g}", (1 - shortfall.bound) * static_cast<double>(depth)),
                  std::to_string(fullest), Layer::kSilicon,
                  "in a loop of system calls: the hardware records the kernel's branches too"},
                 findings);
  return findings;
}

Findings JudgeKernelFilter(const Samples& samples, const Tolerance& empty_share) {
  const std::size_t user =
      CountRecords(samples, [](const Branch& record) { return !IsKernelAddress(record.to); });
  if (user != 0) {
    return {{"user targets in kernel-only stacks", "0", InStacks(user, samples), Layer::kKernel}};
  }
  const auto empty = std::ranges::count(samples, std::size_t{0}, Held);
  Findings findings;
  empty_share.Hold(
      Share(empty, samples.size()),
      {"empty kernel-only stacks", "a minority", fmt::format("{} of {}", empty, samples.size()),
       Layer::kSilicon, "the hardware records no kernel branches, or user ones over them"},
      findings);
  return findings;
}

Findings JudgeKernelEntry(const Samples& samples, const Edge& call) {
  const auto is_entry = [&](const Branch& record) {
    return record.from == call.from && IsKernelAddress(record.to) && record.type == PERF_BR_SYSCALL;
  };
  if (CountRecords(samples, is_entry) != 0) return {};
  return {{"system call into the kernel", "recorded, with its type", InStacks(0, samples)}};
}

Findings JudgeKernelExit(const Samples& samples, const Edge& call) {
  const auto is_exit = [&](const Branch& record) {
    return IsKernelAddress(record.from) && record.to == call.to &&
           (record.type == PERF_BR_SYSRET || record.type == PERF_BR_ERET);
  };
  if (CountRecords(samples, is_exit) != 0) return {};
  return {{"return from a system call", "recorded, with its type", InStacks(0, samples)}};
}

Findings JudgeVsyscall(const Samples& samples, const CodeRange& page) {
  if (CountRecords(samples, [&](const Branch& record) { return page.Contains(record.to); }) != 0) {
    return {};
  }
  return {{"call into the vsyscall page", "recorded", InStacks(0, samples)}};
}

Findings JudgeCallStacks(const Samples& samples, const tours::CallChain& chain, std::size_t calls,
                         const Tolerance& wrong_share, const std::string& what, Layer layer) {
  std::size_t spinning = 0;
  std::vector<std::size_t> wrong;  // how many calls each has right
  for (const perf::Sample& sample : samples) {
    if (!chain.spin.Contains(sample.ip)) continue;
    ++spinning;
    const std::size_t right = MatchingCalls(sample, chain.calls.first(calls));
    if (right != calls) wrong.push_back(right);
  }
  std::ranges::sort(wrong);
  Findings findings;
  wrong_share.Hold(static_cast<double>(wrong.size()) / static_cast<double>(spinning),
                   {what, fmt::format("the innermost {} calls", calls),
                    fmt::format("{} of them", wrong.empty() ? 0 : wrong[wrong.size() / 2]), layer,
                    fmt::format("{} of {} stacks are wrong", wrong.size(), spinning)},
                   findings);
  return findings;
}

Findings JudgeIsolation(const Samples& samples, const Tour& foreign) {
  const std::size_t leaked = CountRecords(
      samples, [&](const Branch& record) { return foreign.code.Contains(record.from); });
  if (leaked == 0) return {};
  return {{"records of another process", "0", InStacks(leaked, samples), Layer::kKernel,
           "the stack was not wiped at a context switch"}};
}

}  // namespace pmuvet::lbr
