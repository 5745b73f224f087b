#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "fixtures/check/result.h"
#include "fixtures/check/tolerance.h"
#include "fixtures/perf/records.h"
#include "suites/lbr/filters.h"

// Pure judges of branch stacks.
namespace pmuvet::lbr {

using Samples = std::vector<perf::Sample>;

// Which branches were recorded: flow_oracles.cc.

// The records that are not padding, in the sample with the most of them, and on average.
std::size_t FullestStack(const Samples& samples);
double MeanStack(const Samples& samples);

// Every record from the tour is one of its edges, and each edge is present or absent as `filter`
// demands.
Findings JudgeEdges(const Samples& samples, const tours::Tour& tour, Filter filter,
                    const Capabilities& lbr);

// The fullest stack is exactly `depth` deep.
Findings JudgeDepth(const Samples& samples, std::size_t depth);

// Pairs of neighbouring records in user mode, and how many of them cannot follow each other.
struct Links {
  std::size_t total = 0;
  std::size_t broken = 0;
  std::size_t doubled_newest = 0;  // as on Skylake; these count as neither
  perf::Branch first_broken_older, first_broken_newer;
};
// `follows` gives nothing for a pair that it cannot judge.
using Follows =
    std::function<std::optional<bool>(const perf::Branch& older, const perf::Branch& newer)>;
Links CountLinks(const Samples& samples, const Follows& follows);
Links CountLinks(const Samples& samples, const tours::Tour& tour);
Findings JudgeLinks(const Links& links, const tours::Tour& tour, const Tolerance& broken_share);

// Of stacks at both levels: a sample in user mode shows user branches, and not the PMI's handler.
Findings JudgeFreeze(const Samples& samples, const Tolerance& overwritten_share);

// Where the hardware can filter exactly, the kernel has nothing to drop, and stacks are full.
Findings JudgeCrowding(const Samples& samples, const tours::Tour& tour, Filter filter,
                       const Capabilities& lbr);
// The kinds whose flood at least halves the mean stack, although the filter excludes them.
std::string NameIntruders(double unflooded, const std::map<tours::Kind, double>& flooded);

// Of a filter for user mode.
Findings JudgeNoKernelAddresses(const Samples& samples);
Findings JudgeUserFilter(const Samples& of_system_calls, std::size_t depth,
                         const Tolerance& shortfall);
// Of a filter for the kernel, while user code that has many branches is sampled.
Findings JudgeKernelFilter(const Samples& samples, const Tolerance& empty_share);

// `call` runs from a SYSCALL instruction to the one after it.
Findings JudgeKernelEntry(const Samples& samples, const tours::Edge& call);
Findings JudgeKernelExit(const Samples& samples, const tours::Edge& call);

// A call into the vsyscall page was recorded, so the kernel's filter met the record after it.
Findings JudgeVsyscall(const Samples& samples, const CodeRange& page);

// Each sample in the chain's spin begins with its innermost `calls` calls.
Findings JudgeCallStacks(const Samples& samples, const tours::CallChain& chain, std::size_t calls,
                         const Tolerance& wrong_share, const std::string& what, Layer layer);

// No record comes from `foreign`, which only another process ran.
Findings JudgeIsolation(const Samples& samples, const tours::Tour& foreign);

// What each record says: field_oracles.cc.

// Unless they were asked for, architectural LBR may leave types out, and the model-specific must.
Findings JudgeTypes(const Samples& samples, const tours::Tour& tour, Filter filter,
                    const Capabilities& lbr);

// The share of an edge's records that are flagged as mispredicted; not a number if it has none.
double MispredictedShare(const Samples& samples, const tours::Edge& edge);
Findings JudgePredictionFlags(const Samples& samples, const Capabilities& lbr);
Findings JudgeMispredicts(const Samples& samples, const tours::Tour& gamble,
                          const Tolerance& random_error, const Tolerance& steady_share);

// Of the records that have a count, and not a saturated one; 0 if there is none.
unsigned MedianCycles(const Samples& samples, const tours::Edge& edge);
Findings JudgeCycles(const Samples& samples, const tours::Tour& timed, const Capabilities& lbr,
                     const Tolerance& ratio_error);

// The top-of-stack index, and the fields that have one right value in plain user code.
Findings JudgeIndexAndFlags(const Samples& samples, const Capabilities& lbr);

struct LoggedEvent {
  const char* name;
  unsigned count;  // between two records of the tour, at most 3
};
Findings JudgeLoggedCounts(const Samples& samples, const tours::Tour& tour,
                           const std::vector<LoggedEvent>& events, const Tolerance& mean_error);

// For both files.

// "pmuvet_near_tour+0x1c", or the bare address outside the tour.
std::string Locate(const tours::Tour& tour, std::uint64_t address);
// All samples' records, less the padding.
std::vector<perf::Branch> RecordsOf(const Samples& samples);
std::vector<perf::Branch> RecordsOf(const Samples& samples, const tours::Edge& edge);

}  // namespace pmuvet::lbr
