#include "suites/power/open_rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <set>

#include "fixtures/support/text.h"

namespace pmuvet::power {
namespace {

bool Lists(const std::vector<std::uint64_t>& values, std::uint64_t value) {
  return std::ranges::count(values, value) != 0;
}

// Why the code is invalid in any group, or nothing. The event is neither pinned nor exclusive.
std::optional<std::string> WhyInvalid(std::uint64_t code, const EventRules& rules) {
  const CodeLayout layout = LayoutOf(rules.isa);
  if (const std::uint64_t undefined = code & ~layout.DefinedBits()) {
    return fmt::format("bits {} are reserved", Hex(undefined));
  }
  if (Lists(rules.broken_events, code)) return "the event is broken on this stepping";
  if (Lists(rules.reserved_sample_modes, layout.sample_mode.Of(code))) {
    return "its sample_mode is reserved";
  }
  if (Lists(rules.reserved_threshold_events, layout.thresh_start.Of(code)) ||
      Lists(rules.reserved_threshold_events, layout.thresh_stop.Of(code))) {
    return "its thresh_start or thresh_stop is reserved";
  }
  if (layout.ebb.Of(code) != 0) return "an event-based branch must be pinned and exclusive";
  if (layout.bhrb.Of(code) != 0) return "only an event-based branch may set the BHRB bit";

  const std::uint64_t pmc = layout.pmc.Of(code);
  if (pmc > kCounters) return fmt::format("there is no PMC{}", pmc);
  if (pmc > kProgrammableCounters) {
    const std::uint64_t event = code & ~layout.ifm.mask();
    if (event == kPmc5Instructions || event == kPmc6Cycles) return std::nullopt;
    return fmt::format("PMC{} cannot be programmed", pmc);
  }
  constexpr std::uint64_t kCacheBankSelect = 8;
  if (rules.isa == Isa::k207 && IsCacheBusEvent(code) &&
      (layout.cache_sel.Of(code) & ~kCacheBankSelect) != 0) {
    return "its cache_sel belongs in MMCRC, which only the hypervisor can write";
  }
  // Before ISA 3.1 the caller encodes the compare value, and must use the least exponent it can.
  constexpr BitField kExponent{7, 3};
  constexpr BitField kTopOfMantissa{5, 2};
  const std::uint64_t compare = layout.thresh_cmp.Of(code);
  const bool compares = rules.isa == Isa::k207 ? !MatchesFabricResponse(code, rules.isa)
                                               : layout.thresh_sel.Of(code) != 0;
  if (compares && kExponent.Of(compare) != 0 && kTopOfMantissa.Of(compare) == 0) {
    return "its thresh_cmp has an exponent that the mantissa does not need";
  }
  return std::nullopt;
}

// The settings that the whole PMU has only once, and the value that this event needs of each.
std::map<std::string, std::uint64_t> SharedSettings(const CodedEvent& event, Isa isa) {
  const CodeLayout layout = LayoutOf(isa);
  const std::uint64_t code = event.code;
  std::map<std::string, std::uint64_t> settings;
  if (layout.pmc.Of(code) > kProgrammableCounters) return settings;

  if (!IsCacheBusEvent(code)) {
    if (const auto qualifier = L1Qualifier(code, isa)) settings["l1_qualifier"] = *qualifier;
  } else if (isa == Isa::k300) {
    settings["l2l3_event_set"] = layout.pmcxsel.Of(code);
  } else if (isa == Isa::k310 && layout.unit.Of(code) == kL2Unit) {
    settings["l2l3_sel"] = layout.l2l3_sel.Of(code);
  }
  settings["radix_scope"] = layout.radix_scope.Of(code);
  if (layout.mark.Of(code) != 0) settings["sample_mode"] = layout.sample_mode.Of(code);

  const std::uint64_t control = code & (layout.thresh_start.mask() | layout.thresh_stop.mask());
  if (MatchesFabricResponse(code, isa)) {
    settings["fabric_response"] = control;
  } else if (isa == Isa::k207 || layout.thresh_sel.Of(code) != 0) {
    settings["threshold_control"] = control | (code & layout.thresh_sel.mask());
    settings["threshold_compare_value"] = ThresholdCompare(event, isa);
  }
  return settings;
}

OpenResult RefusingLast(const CodedGroup& group, std::string why, std::string setting = "") {
  return {EINVAL, group.size() - 1, std::move(why), std::move(setting)};
}

// Of the codes as they stand.
std::optional<OpenResult> Conflict(const CodedGroup& group, Isa isa) {
  std::set<unsigned> named;
  unsigned programmable = 0;
  std::map<std::string, std::uint64_t> agreed;
  for (const CodedEvent& event : group) {
    const unsigned pmc = PmcOf(event.code);
    if (pmc != 0 && !named.insert(pmc).second) {
      return RefusingLast(group, fmt::format("two events need PMC{}", pmc));
    }
    if (pmc <= kProgrammableCounters && ++programmable > kProgrammableCounters) {
      return RefusingLast(group, "there are only four programmable counters");
    }
    for (const auto& [setting, value] : SharedSettings(event, isa)) {
      if (agreed.emplace(setting, value).first->second == value) continue;
      return RefusingLast(group, "the events differ in their " + setting, setting);
    }
  }
  return std::nullopt;
}

// The codes that count the same thing for a task, which never sees the idle loop.
std::set<std::uint64_t> Equivalents(std::uint64_t code, const EventRules& rules) {
  std::vector<std::uint64_t> pairs = rules.alternatives;
  pairs.insert(pairs.end(), {kAnyCycles, kPmc6Cycles, kAnyInstructions, kPmc5Instructions});
  std::set<std::uint64_t> codes{code};
  for (auto pair = pairs.begin(); pair != pairs.end(); pair += 2) {
    if (codes.contains(pair[0]) || codes.contains(pair[1])) codes.insert(pair, pair + 2);
  }
  return codes;
}

bool FitsWithAlternatives(CodedGroup group, std::size_t from, const EventRules& rules) {
  if (from == group.size()) return !Conflict(group, rules.isa);
  for (const std::uint64_t code : Equivalents(group[from].code, rules)) {
    group[from].code = code;
    if (FitsWithAlternatives(group, from + 1, rules)) return true;
  }
  return false;
}

}  // namespace

std::optional<OpenResult> ExpectedOpen(const CodedGroup& group, const EventRules& rules) {
  CodedGroup open;
  // Under ISA 3.0 the event on PMC4 is what selects the L2 and L3 event set.
  bool needs_selector = false;
  bool has_selector = false;
  for (const CodedEvent& event : group) {
    open.push_back(event);
    needs_selector |= IsCacheBusEvent(event.code) && rules.isa == Isa::k300;
    has_selector |= IsCacheBusEvent(event.code) && PmcOf(event.code) == 4;
    if (const auto why = WhyInvalid(event.code, rules)) return RefusingLast(open, *why);
    if (open.size() > kCounters) return RefusingLast(open, "there are only six counters");
    if (auto conflict = Conflict(open, rules.isa)) {
      if (!FitsWithAlternatives(open, 0, rules)) return conflict;
      if (needs_selector) return std::nullopt;
    } else if (needs_selector && !has_selector) {
      return RefusingLast(open, "an L2 or L3 event needs a partner on PMC4");
    }
  }
  return OpenResult{.why = "no rule forbids it"};
}

}  // namespace pmuvet::power
