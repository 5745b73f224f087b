#pragma once

// A model of the driver's rules for which event codes open, alone and in a group.

#include "suites/power/event_code.h"

namespace pmuvet::power {

// What decides whether events open: the ISA level, and the tables of the model's driver.
struct EventRules {
  Isa isa = Isa::k310;
  std::vector<std::uint64_t> reserved_sample_modes;
  std::vector<std::uint64_t> reserved_threshold_events;
  std::vector<std::uint64_t> alternatives;   // in pairs
  std::vector<std::uint64_t> broken_events;  // of this stepping
};

// Where the opening of a group, member by member, ends.
struct OpenResult {
  int error = 0;
  std::size_t member = 0;  // the one that gets the error
  std::string why;
  std::string setting;  // the shared one, if that member disagrees on it
};

// What a driver must do with one task's group. Nothing where the rules leave it open: under ISA
// 3.0, Linux applies other rules to L2 and L3 events once it has to try alternative codes.
std::optional<OpenResult> ExpectedOpen(const CodedGroup& group, const EventRules& rules);

}  // namespace pmuvet::power
