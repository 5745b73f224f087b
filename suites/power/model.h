#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "fixtures/check/context.h"
#include "suites/power/event_code.h"
#include "suites/power/mmcr.h"

// What the model's file, refined by the mode that this machine runs in, expects of it.
namespace pmuvet::power {

// The architecture level by AT_HWCAP2, which mirrors the feature bits that the driver tests.
Isa RunningIsa(const Context& check);

EventRules EventRulesOf(const Context& check);
MmcrRules MmcrRulesOf(const Context& check);

// The base registers, and the model's extended ones.
std::uint64_t ExpectedRegisters(const Context& check);

// The values under a prefix such as "power.events.", by the rest of their keys.
std::map<std::string, const Expected*> ExpectedUnder(const Context& check, std::string_view prefix);

// The key of a sysfs name: "l1_dcache_loads" for "L1-dcache-loads".
std::string KeyOf(std::string_view sysfs_name);

// One of the kernel's generic hardware or cache events.
struct GenericEvent {
  std::string key;
  std::uint32_t type = 0;
  std::uint64_t config = 0;
  const Expected* stated = nullptr;
  std::uint64_t code = 0;  // 0 if the model has none for it
  bool meaningless = false;
};

// All of them, whether the model has them or not.
std::vector<GenericEvent> GenericEvents(const Context& check);

// Every kind of branch that perf_event can ask for, as `perf record -j` names it.
struct BranchFilter {
  const char* name;
  std::uint64_t bits;
};
inline constexpr std::array<BranchFilter, 11> kBranchFilters = {
    {{"any", PERF_SAMPLE_BRANCH_ANY},
     {"any_call", PERF_SAMPLE_BRANCH_ANY_CALL},
     {"any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN},
     {"ind_call", PERF_SAMPLE_BRANCH_IND_CALL},
     {"abort_tx", PERF_SAMPLE_BRANCH_ABORT_TX},
     {"in_tx", PERF_SAMPLE_BRANCH_IN_TX},
     {"no_tx", PERF_SAMPLE_BRANCH_NO_TX},
     {"cond", PERF_SAMPLE_BRANCH_COND},
     {"stack", PERF_SAMPLE_BRANCH_CALL_STACK},
     {"ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP},
     {"call", PERF_SAMPLE_BRANCH_CALL}}};

bool ModelHasFilter(const Context& check, const std::string& name);

// Makes each finding cite the line of the model's file that holds `key`.
Findings CitingKey(const Context& check, std::string_view key, Findings findings);

// Needs. The model can put this register in a sample; the model has this branch filter.
Need SampledRegisterNeed(SampledRegister number);
Need BranchFilterNeed(const std::string& name);

}  // namespace pmuvet::power
