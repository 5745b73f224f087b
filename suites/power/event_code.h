#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace pmuvet::power {

// The architecture level that the processor runs at. In compatibility mode it is below the
// processor's own, and it, not the model, decides how Linux reads an event code.
enum class Isa { k207, k300, k310 };

// "2.07", "3.0" or "3.1".
std::string Name(Isa isa);

// Bits count from the least significant, unlike in IBM's manuals.
struct BitField {
  constexpr std::uint64_t mask() const { return ((std::uint64_t{1} << width) - 1) << shift; }
  constexpr std::uint64_t Of(std::uint64_t word) const { return (word & mask()) >> shift; }
  constexpr std::uint64_t With(std::uint64_t value) const { return value << shift & mask(); }

  unsigned shift = 0;
  unsigned width = 0;  // 0: there is no such field, and it reads as 0
};

// Where each field of a raw event code lies. The names are those of format/ in sysfs.
struct CodeLayout {
  std::uint64_t DefinedBits() const;

  BitField pmcxsel{0, 8};
  BitField mark{8, 1};
  BitField unit{12, 4};
  BitField pmc{16, 4};  // 0 is any of PMC1 to PMC4
  BitField sample_mode{24, 5};
  BitField thresh_sel{29, 3};
  BitField thresh_stop{32, 4};
  BitField thresh_start{36, 4};
  BitField ifm{60, 2};  // this and the next two belong to Linux
  BitField bhrb{62, 1};
  BitField ebb{63, 1};
  BitField combine;
  BitField cache_sel;
  BitField thresh_cmp;  // ISA 3.1 has it in config1
  BitField sdar_mode;
  BitField radix_scope;
  BitField l2l3_sel;
  BitField source;  // src_sel, invert_bit, src_mask and src_match, which go to MMCR3 as one
};

CodeLayout LayoutOf(Isa isa);

inline constexpr unsigned kCounters = 6;
inline constexpr unsigned kProgrammableCounters = 4;
inline constexpr std::uint64_t kL2Unit = 6;
inline constexpr std::uint64_t kAnyInstructions = 0x2;
inline constexpr std::uint64_t kAnyCycles = 0x1e;
inline constexpr std::uint64_t kMarkedInstructions = 0x401e0;
inline constexpr std::uint64_t kPmc5Instructions = 0x500fa;  // all that PMC5 can count
inline constexpr std::uint64_t kPmc6Cycles = 0x600f4;        // all that PMC6 can count

constexpr unsigned PmcOf(std::uint64_t code) { return CodeLayout{}.pmc.Of(code); }

// `code`, which names no counter, on the given one of PMC1 to PMC4.
constexpr std::uint64_t OnPmc(unsigned pmc, std::uint64_t code) {
  return code | CodeLayout{}.pmc.With(pmc);
}

// An event that counts in any loop, for each of PMC1 to PMC6.
inline constexpr std::array<std::uint64_t, kCounters> kEachCounter = {
    OnPmc(1, kAnyInstructions), OnPmc(2, kAnyCycles), OnPmc(3, kAnyInstructions),
    OnPmc(4, kAnyCycles),       kPmc5Instructions,    kPmc6Cycles};

// A raw event, with what else in its attributes reaches the control registers.
struct CodedEvent {
  std::uint64_t code = 0;
  std::uint64_t config1 = 0;
  bool exclude_user = false;
  bool exclude_kernel = true;
  bool exclude_hv = true;
  bool exclude_idle = false;
  std::uint64_t branch_filter = 0;  // PERF_SAMPLE_BRANCH_*; 0 asks for no branch stack
};

using CodedGroup = std::vector<CodedEvent>;

// "0x1001e", or "{0x500fa, 0x35340401e0 with config1 1000}".
std::string Describe(const CodedGroup& group);

// Units 6 to 9 are the L2 and L3 caches, whose events share one bus.
bool IsCacheBusEvent(std::uint64_t code);

// Under ISA 2.07, two events use the threshold bits to match a fabric response.
bool MatchesFabricResponse(std::uint64_t code, Isa isa);

// What the event puts in MMCR1's L1 cache qualifier. ISA 2.07 has a flag that says whether it does.
std::optional<std::uint64_t> L1Qualifier(std::uint64_t code, Isa isa);

// The threshold compare value as MMCRA holds it: an exponent above a mantissa.
std::uint64_t ThresholdCompare(const CodedEvent& event, Isa isa);

}  // namespace pmuvet::power
