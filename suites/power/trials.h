#pragma once

#include <functional>
#include <string>
#include <vector>

#include "fixtures/check/context.h"
#include "fixtures/perf/attr.h"
#include "suites/power/groups.h"

// What the checks try to open, and the answer that each attempt must get.
namespace pmuvet::power {

using Attrs = std::vector<perf::Attr>;

perf::Attr AttrOf(const CodedEvent& event);
Attrs AttrsOf(const CodedGroup& group);

// An event with a branch stack that is only ever opened.
perf::Attr IdleBranchEvent(std::uint64_t filter);

struct Trial {
  std::string what;
  Attrs group;
  GroupFate expected;
  const Expected* stated = nullptr;  // the line of the model's file that it follows from
};
using Trials = std::vector<Trial>;

// Opens a group member by member, and closes it again.
using Opener = std::function<GroupFate(const Attrs&)>;

Findings JudgeTrials(const Trials& trials, const Opener& open);

// Of the plainest hardware event. Blocks if the lab, and not the kernel, can explain the errno.
Findings JudgeFirstOpen(int error);

Trials GenericEventTrials(const Context& check);
Trials NamedEventTrials(const Context& check);
Trials ReservedBitTrials(const Context& check);
Trials ReservedValueTrials(const Context& check);
Trials EventBasedBranchTrials(const Context& check);
Trials BrokenEventTrials(const Context& check);
Trials CounterTrials(const Context& check);
Trials SharedSettingTrials(const Context& check);
Trials BranchFilterTrials(const Context& check);

}  // namespace pmuvet::power
