#include "suites/power/event_code.h"

#include <fmt/core.h>

#include <algorithm>

#include "fixtures/support/text.h"

namespace pmuvet::power {

std::string Name(Isa isa) {
  if (isa == Isa::k207) return "2.07";
  return isa == Isa::k300 ? "3.0" : "3.1";
}

std::uint64_t CodeLayout::DefinedBits() const {
  std::uint64_t bits = 0;
  for (const BitField& field :
       {pmcxsel, mark, unit, pmc, sample_mode, thresh_sel, thresh_stop, thresh_start, ifm, bhrb,
        ebb, combine, cache_sel, thresh_cmp, sdar_mode, radix_scope, l2l3_sel, source}) {
    bits |= field.mask();
  }
  return bits;
}

CodeLayout LayoutOf(Isa isa) {
  if (isa == Isa::k207) return {.combine = {11, 1}, .cache_sel = {20, 4}, .thresh_cmp = {40, 10}};
  if (isa == Isa::k300) {
    return {.combine = {10, 2}, .cache_sel = {20, 4}, .thresh_cmp = {40, 10}, .sdar_mode = {50, 2}};
  }
  return {.combine = {10, 2},
          .cache_sel = {20, 2},
          .sdar_mode = {22, 2},
          .radix_scope = {9, 1},
          .l2l3_sel = {40, 5},
          .source = {45, 15}};
}

std::string Describe(const CodedGroup& group) {
  std::vector<std::string> members;
  for (const CodedEvent& event : group) {
    members.push_back(Hex(event.code));
    if (event.config1 != 0) members.back() += fmt::format(" with config1 {}", event.config1);
  }
  return group.size() == 1 ? members.front() : "{" + Join(members, ", ") + "}";
}

bool IsCacheBusEvent(std::uint64_t code) {
  const std::uint64_t unit = CodeLayout{}.unit.Of(code);
  return unit >= 6 && unit <= 9;
}

bool MatchesFabricResponse(std::uint64_t code, Isa isa) {
  constexpr CodeLayout kLayout;
  constexpr std::uint64_t kEdge = 1;
  const std::uint64_t event =
      code & (kLayout.pmc.mask() | kLayout.unit.mask() | kLayout.pmcxsel.mask()) & ~kEdge;
  return isa == Isa::k207 && (event == 0x30056 || event == 0x4f052);
}

std::optional<std::uint64_t> L1Qualifier(std::uint64_t code, Isa isa) {
  constexpr BitField kQualifier{20, 2};
  constexpr BitField kIsL1Event{22, 1};
  if (isa == Isa::k207 && kIsL1Event.Of(code) == 0) return std::nullopt;
  return kQualifier.Of(code);
}

std::uint64_t ThresholdCompare(const CodedEvent& event, Isa isa) {
  if (isa != Isa::k310) return LayoutOf(isa).thresh_cmp.Of(event.code);
  // The value is mantissa * 4^exponent, rounded down.
  constexpr std::uint64_t kLargestMantissa = 0xff;
  constexpr std::uint64_t kLargestValue = kLargestMantissa << 2 * 5;
  const std::uint64_t value = std::min(event.config1, kLargestValue);
  std::uint64_t exponent = 0;
  while (value >> 2 * exponent > kLargestMantissa) ++exponent;
  return exponent << 8 | value >> 2 * exponent;
}

}  // namespace pmuvet::power
