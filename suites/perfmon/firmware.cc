// Counters that something other than perf has left running.

#include "suites/common/suite.h"

namespace pmuvet {
namespace {

constexpr std::uint32_t kFixedControl = 0x38d;
constexpr std::uint32_t kPebsEnable = 0x3f1;
constexpr std::uint64_t kSelectInterrupt = 1 << 20;
constexpr std::uint64_t kSelectEnable = 1 << 22;
constexpr std::uint64_t kFixedRings = 0x3;
constexpr std::uint64_t kFixedInterrupt = 0x8;
constexpr int kFirstFixed = 32;

constexpr const char* kRemedy =
    "Turn off the firmware's use of the counters (on HPE servers, 'Processor Power and Utilization "
    "Monitoring'), or stop the tool that programs them through the MSR device.";

// Perf asks for an interrupt on each counter that it runs without PEBS, the NMI watchdog's too.
// Firmware and MSR tools only read theirs. That tells them apart on a busy machine.
bool IsForeignSelect(std::uint64_t select) {
  return (select & kSelectEnable) != 0 && (select & kSelectInterrupt) == 0;
}

bool IsForeignFixed(std::uint64_t control, int counter) {
  const std::uint64_t bits = control >> (4 * counter);
  return (bits & kFixedRings) != 0 && (bits & kFixedInterrupt) == 0;
}

// Whether PEBS is, or for all that we can see may be, running on a counter: fixed ones from 32.
bool MayRunPebs(const Cpu& cpu, int counter) {
  if (IsSet(cpu, "pebs.caps_subleaf"_field)) {
    constexpr std::uint32_t kGeneralConfigC = 0x1903;
    constexpr std::uint32_t kFixedConfigC = 0x1983;
    const auto config =
        cpu.Msr(counter < kFirstFixed ? kGeneralConfigC + 4 * counter
                                      : kFixedConfigC + 4 * (counter - kFirstFixed));
    return config.value_or(0) >> 63 != 0;
  }
  return (cpu.Msr(kPebsEnable).value_or(0) >> counter & 1) != 0;
}

void AuditControls(Audit& audit) {
  const Cpu& cpu = audit.cpu();
  bool read = false;
  const auto judge = [&](std::uint32_t address, int counter, auto is_foreign) {
    const Probed<std::uint64_t> value = cpu.Msr(address);
    read |= value.known();
    if (!value.known() || !is_foreign(*value) || MayRunPebs(cpu, counter)) return;
    audit.Add({.what = counter < kFirstFixed
                           ? fmt::format("perfmon.general_counter.{}", counter)
                           : fmt::format("perfmon.fixed_counter.{}", counter - kFirstFixed),
               .expected = "off, or run by perf",
               .observed = "counting for another owner",
               .layer = Layer::kFirmware,
               .detail = fmt::format("MSR {:#x} is {:#x}", address, *value)});
  };
  const bool aliased = audit["perfmon.version"_field] >= 6;
  const std::uint64_t general = GeneralCounters(cpu);
  const std::uint64_t fixed = FixedCounters(cpu);
  for (int i = 0; i < kFirstFixed; ++i) {
    if ((general >> i & 1) != 0) judge(aliased ? 0x1901 + 4 * i : 0x186 + i, i, IsForeignSelect);
  }
  for (int i = 0; i < 8; ++i) {
    if ((fixed >> i & 1) == 0) continue;
    judge(kFixedControl, kFirstFixed + i,
          [i](std::uint64_t control) { return IsForeignFixed(control, i); });
  }
  if (!read) Skip("the counters' control registers were not read");
}

// "... (MSR 38d is 330)". A kernel that was left by kexec leaves its watchdog on, which is
// harmless.
bool NamesForeignCounter(const std::string& line) {
  const std::size_t start = line.rfind("(MSR ");
  if (start == std::string::npos) return true;
  const auto words = Split(std::string_view(line).substr(start, line.rfind(')') - start), ' ');
  const auto value = words.size() == 4 ? ParseDigits(words[3], 16) : std::nullopt;
  if (!value) return true;
  if (ParseDigits(words[1], 16) != kFixedControl) return IsForeignSelect(*value);
  for (int i = 0; i < 8; ++i) {
    if (IsForeignFixed(*value, i)) return true;
  }
  return false;
}

PMUVET_CHECK(.id = "perfmon.firmware.idle_at_boot",
             .rule = "The firmware had no counter running when the kernel started.",
             .source = "arch/x86/events/core.c:check_hw_exists", .remedy = kRemedy,
             .scope = Scope::kMachine, .needs = {needs::KernelLog()},
             .caught = {UnitTest("PerfmonStatic.FirmwareHeldCountersAtBoot")}) {
  const auto line = LastLogLine(check.system(), "corrupted hw-PMU resources");
  if (!line) {
    RequireBootMessages(check);
    return check.Report({});
  }
  check.Record("kernel_said", *line);
  check.Expect(!NamesForeignCounter(*line), {"perfmon.counters_at_boot", "all off", "some running",
                                             Layer::kFirmware, "the kernel said: " + *line});
}

PMUVET_CHECK(.id = "perfmon.firmware.counters_free",
             .rule = "No counter is running for an owner other than perf.",
             .source = "Intel's Performance Monitoring Unit Sharing Guide", .remedy = kRemedy,
             .needs = {needs::System(), needs::Msrs()},
             .after = {"perfmon.firmware.idle_at_boot", "perfmon.leaf.complete"},
             .caught = {UnitTest("PerfmonStatic.AnotherOwnerRunsACounter")}) {
  AuditCpus(check, AuditControls);
}

}  // namespace
}  // namespace pmuvet
