#include "suites/power/open_rules.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cerrno>

#include "fixtures/check/test_judge.h"
#include "suites/power/model.h"
#include "suites/power/test_machine.h"

namespace pmuvet::power {
namespace {

// One letter for each of POWER8, POWER9 and POWER10: the member that is refused, or "-".
std::string RefusedMember(const CodedGroup& group) {
  static const std::vector<EventRules> models = {
      EventRulesOf(TestMachine(kPower8, "power8").check()),
      EventRulesOf(TestMachine(kPower9, "power9").check()),
      EventRulesOf(TestMachine(kPower10, "power10").check())};
  std::string refused;
  for (const EventRules& rules : models) {
    const OpenResult result = ExpectedOpen(group, rules).value_or(OpenResult{EINVAL, 8});
    refused += result.error == 0 ? "-" : std::to_string(result.member + 1);
  }
  return refused;
}

// The answers in these tests are those that Linux 6.12 gave under QEMU.
TEST(PowerGroups, RunOutOfCounters) {
  EXPECT_EQ(
      RefusedMember({{0x1001e}, {0x2001e}, {0x3001e}, {0x4001e}, {0x500fa}, {0x600f4}, {0x2}}),
      "777");
  EXPECT_EQ(RefusedMember(CodedGroup(5, {0x4080})), "555");
  EXPECT_EQ(RefusedMember(CodedGroup(6, {0x1e})), "666");
  EXPECT_EQ(RefusedMember({{0x100fc}, {0x100f8}}), "222");
}

TEST(PowerGroups, FitThroughAlternativeCodes) {
  EXPECT_EQ(RefusedMember({{0x600f4}, {0x600f4}}), "---");
  EXPECT_EQ(RefusedMember({{0x500fa}, {0x500fa}}), "---");
  EXPECT_EQ(RefusedMember({{0x3e054}, {0x300f0}}), "--2");
  EXPECT_EQ(RefusedMember({{0x200f2}, {0x200fa}}), "--2");
}

TEST(PowerGroups, MustAgreeOnSharedSettings) {
  EXPECT_EQ(RefusedMember({{0x40401e0}, {0x140101e0}}), "222");
  EXPECT_EQ(RefusedMember({{0x35340401e0}, {0x34340101ec}}), "222");
  EXPECT_EQ(RefusedMember({{0x21c040}, {0x500fa}}), "---");
  EXPECT_EQ(RefusedMember({{0x21c040}, {0x12c040}}), "-22");
  EXPECT_EQ(RefusedMember({{0x26880}}), "-1-");
  EXPECT_EQ(RefusedMember({{0x46880}, {0x26882}}), "-2-");
  EXPECT_EQ(RefusedMember({{0x14242}, {0x24042}}), "112");
  EXPECT_EQ(RefusedMember({{0x10000046080}, {0x26880}}), "2-2");
  EXPECT_EQ(RefusedMember({{0x35340401e0, 1000}, {0x35340101ec, 2000}}), "--2");
}

int ErrorOf(const TestMachine& machine, std::uint64_t code) {
  return ExpectedOpen({{code}}, EventRulesOf(machine.check())).value().error;
}

std::uint64_t RefusedBits(std::uint32_t pvr, const std::string& mode) {
  const TestMachine machine(pvr, mode);
  std::uint64_t refused = 0;
  for (unsigned bit = 0; bit < 64; ++bit) {
    if (ErrorOf(machine, 0x1001e | Bit(bit)) != 0) refused |= Bit(bit);
  }
  return refused;
}

TEST(PowerCodes, ReservedBitsFollowTheModel) {
  EXPECT_EQ(RefusedBits(kPower8, "power8"), 0xcfff8000000c0600);
  EXPECT_EQ(RefusedBits(kPower9, "power9"), 0xcff00000000c8200);
  EXPECT_EQ(RefusedBits(kPower10, "power10"), 0xc0000000100c0000);
  EXPECT_EQ(RefusedBits(kPower11, "power10"), 0xc0000000100c0000);
}

TEST(PowerCodes, GenericEventsFollowTheSteppingAndTheMode) {
  const auto state = [](std::uint32_t pvr, const char* mode,
                        const std::string& key) -> std::string {
    const TestMachine machine(pvr, mode);
    for (const GenericEvent& event : GenericEvents(machine.check())) {
      if (event.key != key) continue;
      if (event.code == 0) return event.meaningless ? "meaningless" : "no code";
      return ErrnoName(ErrorOf(machine, event.code));
    }
    return "unknown";
  };
  EXPECT_EQ(state(kPower10, "power10", "llc_loads"), "success");
  EXPECT_EQ(state(kPower10, "power9", "llc_loads"), "EINVAL");
  EXPECT_EQ(state(kPower10, "power10", "llc_stores"), "success");
  EXPECT_EQ(state(0x0080'1100, "power10", "llc_stores"), "meaningless");
  EXPECT_EQ(state(kPower9, "power9", "llc_stores"), "no code");
  EXPECT_EQ(state(kPower9, "power9", "bus_cycles"), "no code");
  EXPECT_EQ(state(kPower9, "power9", "node_loads"), "meaningless");
}

TEST(PowerCodes, BrokenEventsFollowTheSteppingAndTheChip) {
  const auto refused = [](std::uint32_t pvr) {
    const TestMachine machine(pvr, "power9");
    return std::ranges::count(
        machine.check().expected("power.encoding.broken_on_some_stepping").numbers(), EINVAL,
        [&](std::uint64_t code) { return ErrorOf(machine, code); });
  };
  EXPECT_EQ(refused(0x004e'1201), 11);
  EXPECT_EQ(refused(0x004e'1202), 16);
  EXPECT_EQ(refused(0x004e'2202), 0);
  EXPECT_EQ(refused(0x004e'1203), 0);
  const TestMachine power10(kPower10, "power10");
  EXPECT_EQ(JudgeOne("power.encoding.broken_events", power10.subject()).outcome, Outcome::kSkip);
}

TEST(PowerCodes, NothingIsGuessedForAnUnknownProcessor) {
  const TestMachine machine(0x00f0'0100, "power10");
  for (const char* id :
       {"power.events.generic_open", "power.events.named_open", "power.encoding.reserved_bits",
        "power.encoding.reserved_values", "power.encoding.broken_events", "power.groups.counters",
        "power.groups.shared_settings", "power.bhrb.filters_accepted"}) {
    EXPECT_EQ(JudgeOne(id, machine.subject()).outcome, Outcome::kBlocked) << id;
  }
}

}  // namespace
}  // namespace pmuvet::power
