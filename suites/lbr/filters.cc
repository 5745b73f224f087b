#include "suites/lbr/filters.h"

#include <algorithm>
#include <bit>
#include <cerrno>

#include "fixtures/support/text.h"

namespace pmuvet::lbr {
namespace {

// The hardware's classes of branch, as their bits in LBR_SELECT.
using Classes = std::uint64_t;
constexpr Classes kJcc = 1 << 2, kRelativeCall = 1 << 3, kIndirectCall = 1 << 4,
                  kNearReturn = 1 << 5, kIndirectJump = 1 << 6, kRelativeJump = 1 << 7,
                  kFar = 1 << 8;
constexpr Classes kAllClasses = 0x1fc;

struct Row {
  const char* name;
  Classes hardware_class;
  unsigned type;
  Filter required_by;
  Filter allowed_by = 0;
};

// By branches::Kind. Architectural LBR never records a call to the next instruction. A far branch
// reaches the filters of its near twin only if something else turns its class on.
constexpr Row kTable[] = {
    {"conditional branch", kJcc, PERF_BR_COND, kAny | kCond},
    {"direct jump", kRelativeJump, PERF_BR_UNCOND, kAny},
    {"indirect jump", kIndirectJump, PERF_BR_IND, kAny | kIndJump},
    {"direct call", kRelativeCall, PERF_BR_CALL, kAny | kAnyCall | kCall},
    {"indirect call", kIndirectCall, PERF_BR_IND_CALL, kAny | kAnyCall | kIndCall},
    {"return", kNearReturn, PERF_BR_RET, kAny | kAnyReturn},
    {"call to the next instruction", kRelativeCall, PERF_BR_CALL, 0, kAny | kAnyCall | kCall},
    {"far call", kFar, PERF_BR_IND_CALL, kAny | kAnyCall, kIndCall},
    {"far return", kFar, PERF_BR_RET, kAny | kAnyReturn},
    {"far jump", kFar, PERF_BR_IND, kAny, kIndJump},
    {"IRET", kFar, PERF_BR_ERET, kAny | kAnyReturn},
};

const Row& RowOf(branches::Kind kind) { return kTable[static_cast<std::size_t>(kind)]; }

Classes ClassesOf(const Capabilities& lbr, Filter filter) {
  if (!lbr.filters_kinds || (filter & kAny) != 0) return kAllClasses;
  Classes classes = 0;
  for (const Row& row : kTable) {
    if ((filter & row.required_by) != 0) classes |= row.hardware_class;
  }
  if ((filter & kCallStack) != 0) classes |= kRelativeCall | kIndirectCall | kNearReturn;
  if (lbr.map != FilterMap::kNhm) return classes;
  // An erratum: calls and returns are recorded only along with jumps.
  if ((filter & (kAnyCall | kAnyReturn | kCall)) != 0) classes |= kRelativeJump | kIndirectJump;
  return (filter & kIndCall) != 0 ? classes | kIndirectJump : classes;
}

}  // namespace

std::string Describe(Filter filter) {
  static constexpr const char* kNames[] = {
      "u",        "k",         "hv",        "any",      "any_call", "any_ret", "ind_call",
      "abort_tx", "in_tx",     "no_tx",     "cond",     "stack",    "ind_jmp", "call",
      "no_flags", "no_cycles", "save_type", "hw_index", "priv",     "counter"};
  std::vector<std::string> names;
  // Rotated, so that the three levels come last.
  for (Filter left = std::rotr(filter, 3); left != 0; left &= left - 1) {
    const unsigned bit = (std::countr_zero(left) + 3) % 64;
    names.push_back(bit < std::size(kNames) ? kNames[bit] : "bit " + std::to_string(bit));
  }
  return names.empty() ? "no filter" : Join(names, ",");
}

std::string Name(FilterMap map) {
  static constexpr const char* kNames[] = {"nhm", "snb", "hsw", "arch"};
  return kNames[static_cast<int>(map)];
}

std::string Name(branches::Kind kind) { return RowOf(kind).name; }

Presence PresenceOf(branches::Kind kind, Filter filter) {
  if ((filter & RowOf(kind).required_by) != 0) return Presence::kRequired;
  return (filter & RowOf(kind).allowed_by) != 0 ? Presence::kOptional : Presence::kForbidden;
}

unsigned TypeOf(branches::Kind kind) { return RowOf(kind).type; }

bool FiltersExactly(const Capabilities& lbr, Filter filter) {
  return std::all_of(kTable, kTable + branches::kOrdinaryKinds, [&](const Row& row) {
    return (filter & row.required_by) != 0 || (ClassesOf(lbr, filter) & row.hardware_class) == 0;
  });
}

std::uint64_t ControlValue(const Capabilities& lbr, Filter filter) {
  const Classes classes = ClassesOf(lbr, filter);
  const bool call_stack = (filter & kCallStack) != 0;
  if (!lbr.architectural()) {
    constexpr std::uint64_t kNoRing0 = 1 << 0, kCallStackMode = 1 << 9;
    return kNoRing0 | (kAllClasses & ~classes) | (call_stack ? kCallStackMode : 0);
  }
  constexpr std::uint64_t kEnable = 1 << 0, kRing3 = 1 << 2, kCallStackMode = 1 << 3;
  std::uint64_t value =
      kEnable | (lbr.filters_levels ? kRing3 : 0) | (call_stack ? kCallStackMode : 0);
  std::uint64_t bit = 1 << 16;
  for (const Classes one :
       {kJcc, kRelativeJump, kIndirectJump, kRelativeCall, kIndirectCall, kNearReturn, kFar}) {
    if (lbr.filters_kinds && (classes & one) != 0) value |= bit;
    bit <<= 1;
  }
  return value;
}

int RefusalOf(const Capabilities& lbr, Filter filter) {
  constexpr Filter kDefinedBits = (1 << 20) - 1;
  constexpr Filter kPickKinds = kAny | kAnyCall | kAnyReturn | kIndCall | kCall | kCond | kIndJump;
  constexpr Filter kOlderThanCallStack = (kCallStack - 1) & ~Filter{PERF_SAMPLE_BRANCH_PLM_ALL};
  if ((filter & ~kDefinedBits) != 0 || (filter & ~Filter{PERF_SAMPLE_BRANCH_PLM_ALL}) == 0) {
    return EINVAL;
  }
  if ((filter & kCallStack) != 0) {
    if (!lbr.call_stack) return EOPNOTSUPP;
    if ((filter & kOlderThanCallStack) != 0) return EINVAL;
  }
  // With neither of its filters, the hardware records all and the kernel picks.
  if (lbr.filters_levels == lbr.filters_kinds) return 0;
  return lbr.filters_kinds || (filter & kPickKinds) != 0 ? EOPNOTSUPP : 0;
}

}  // namespace pmuvet::lbr
