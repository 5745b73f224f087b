#include "expectations/loader/observation.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "fixtures/machine/fields.h"
#include "fixtures/machine/identity.h"
#include "fixtures/support/text.h"

namespace pmuvet {
namespace {

constexpr std::uint32_t kPerfCapabilities = 0x345;

// Keeps what is there already, and leaves out a value that no file could state.
void Note(Observation& seen, std::string_view name, Value value) {
  const Key* key = FindKey(name);
  if (key == nullptr) return;
  if (const auto* text = std::get_if<std::string>(&value)) {
    if (text->empty() || (!key->values.empty() && std::ranges::count(key->values, *text) == 0)) {
      return;
    }
  }
  seen.emplace(key, std::move(value));
}

std::string TextOf(const Files& pmu, const std::string& path) {
  return std::string(Trim(pmu.Read(path).value_or("")));
}

void ObserveIntelDriver(const Files& pmu, Observation& seen) {
  const auto note_number = [&](const char* key, const char* path) {
    // caps/max_precise reads 0 until the first hardware event since boot.
    const std::uint64_t number = ParseNumber(TextOf(pmu, path)).value_or(0);
    if (number != 0) Note(seen, key, number);
  };
  note_number("lbr.depth", "caps/branches");
  note_number("pebs.max_precise", "caps/max_precise");
  const auto has = [&](const std::string& event) { return pmu.Read("events/" + event).known(); };
  if (has("topdown-total-slots")) Note(seen, "topdown.kind", "old_events");
  if (has("topdown-retiring")) {
    Note(seen, "topdown.kind", has("slots") ? "metrics" : "atom_events");
    Note(seen, "topdown.level", std::uint64_t{has("topdown-heavy-ops") ? 2U : 1U});
  }
}

void ObservePowerDriver(const Files& pmu, Observation& seen) {
  for (const std::string& name : pmu.List("format")) {
    Note(seen, "power.format." + name, TextOf(pmu, "format/" + name));
  }
  constexpr std::string_view kPrefix = "event=";
  for (const std::string& name : pmu.List("events")) {
    std::string key = "power.events." + Lower(name);
    std::ranges::replace(key, '-', '_');
    const std::string text = TextOf(pmu, "events/" + name);
    if (!text.starts_with(kPrefix)) continue;
    if (const auto code = ParseNumber(text.substr(kPrefix.size()))) Note(seen, key, *code);
  }
}

void ObservePowerPlatform(std::map<std::string, std::string> auxv, Observation& seen) {
  constexpr std::uint64_t kIsa300 = 0x0080'0000;
  constexpr std::uint64_t kIsa310 = 0x0004'0000;
  Note(seen, "power.platform", auxv["AT_BASE_PLATFORM"]);
  const auto bits = ParseNumber(auxv["AT_HWCAP2"]);
  // A compatibility mode shows a lower level than the processor's own.
  if (!bits || auxv["AT_PLATFORM"] != auxv["AT_BASE_PLATFORM"]) return;
  if ((*bits & kIsa310) != 0) Note(seen, "power.isa", "3.1");
  Note(seen, "power.isa", (*bits & kIsa300) != 0 ? "3.0" : "2.07");
}

std::uint64_t NamedBits(std::uint32_t msr, Leaf leaf, Register reg) {
  std::uint64_t named = 0;
  for (const Field& field : kFields) {
    const Place& place = field.place;
    if (place.msr == msr && place.leaf == leaf && place.reg == reg) {
      named |= place.max() << place.low;
    }
  }
  return named;
}

bool IsLivePmuLeaf(const Cpu& cpu, std::uint32_t leaf) {
  return (leaf == 0xa && IsSet(cpu, "perfmon.version"_field)) ||
         (leaf == 0x14 && IsSet(cpu, "pt.present"_field)) ||
         (leaf == 0x1c && IsSet(cpu, "lbr.architectural"_field)) ||
         (leaf == 0x23 && IsSet(cpu, "perfmon.extended"_field));
}

}  // namespace

const Files* CorePmu(const Snapshot& machine, const Cpu& cpu) {
  if (!machine.system.known()) return nullptr;
  const auto found = machine.system->pmus.find(CorePmuName(*machine.system, cpu.number));
  return found == machine.system->pmus.end() ? nullptr : &found->second;
}

Observation ObserveFields(const Cpu& cpu) {
  Observation seen;
  if (cpu.cpuid.empty()) return seen;
  for (const Key& key : AllKeys()) {
    if (key.field == nullptr) break;
    if (const auto value = Read(cpu, *key.field); value.known()) seen.emplace(&key, *value);
  }
  return seen;
}

Observation DeriveTraits(const Observation& fields) {
  const auto get = [&](std::string_view name) -> std::optional<std::uint64_t> {
    const auto found = fields.find(FindKey(name));
    if (found == fields.end()) return std::nullopt;
    return std::get<std::uint64_t>(found->second);
  };
  Observation traits;
  const auto count = [&](const char* key, const char* bitmap, const char* number) {
    if (get(bitmap)) {
      Note(traits, key, static_cast<std::uint64_t>(std::popcount(*get(bitmap))));
    } else if (get("perfmon.hybrid") == 0 && get("perfmon.extended") == 0 && get(number)) {
      Note(traits, key, *get(number));
    }
  };
  count("perfmon.usable_general", "perfmon.core_general", "perfmon.general_counters");
  count("perfmon.usable_fixed", "perfmon.core_fixed", "perfmon.fixed_counters");

  if (get("lbr.architectural") == 1) Note(traits, "lbr.kind", "architectural");
  if (get("lbr.architectural") == 0 && get("lbr.format")) {
    Note(traits, "lbr.kind", get("lbr.format") == 0 ? "none" : "legacy");
  }
  if (const std::uint64_t depths = get("lbr.depths").value_or(0); depths != 0) {
    Note(traits, "lbr.depth", std::uint64_t{8} * std::bit_width(depths));
  }

  if (get("topdown.perf_metrics") == 1) Note(traits, "topdown.kind", "metrics");
  if (const std::uint64_t slots = get("topdown.enumerated_slots").value_or(0); slots != 0) {
    Note(traits, "topdown.slots_per_cycle", slots);
  }

  if (get("pebs.general")) Note(traits, "pebs.counters", *get("pebs.general"));
  if (get("pebs.caps_subleaf") == 1) Note(traits, "pebs.kind", "architectural");
  if (get("pebs.caps_subleaf") == 0 || get("perfmon.extended") == 0) {
    if (get("pebs.ds") == 0) Note(traits, "pebs.kind", "none");
    const std::uint64_t format = get("pebs.format").value_or(0);
    if (format != 0 && format != 15) Note(traits, "pebs.kind", format < 4 ? "legacy" : "adaptive");
  }
  return traits;
}

Observation ObserveSystem(const Snapshot& machine, const Cpu& cpu) {
  Observation seen;
  const bool power = machine.arch == Arch::kPower;
  if (power && machine.system.known()) ObservePowerPlatform(machine.system->auxv, seen);
  const Files* pmu = CorePmu(machine, cpu);
  if (pmu == nullptr) return seen;
  Note(seen, power ? "power.pmu_name" : "perfmon.pmu_name", TextOf(*pmu, "caps/pmu_name"));
  if (!HasFallbackDriver(machine, cpu))
    (power ? ObservePowerDriver : ObserveIntelDriver)(*pmu, seen);
  return seen;
}

bool HasFallbackDriver(const Snapshot& machine, const Cpu& cpu) {
  const Files* pmu = CorePmu(machine, cpu);
  if (pmu == nullptr) return false;
  // On POWER only the fallback has 20-bit event codes, and older kernels do not give its name.
  return TextOf(*pmu, "caps/pmu_name").starts_with("generic_arch") ||
         (machine.arch == Arch::kPower && TextOf(*pmu, "format/event") == "config:0-19");
}

std::map<std::string, std::uint64_t> UnnamedBits(const Cpu& cpu) {
  std::map<std::string, std::uint64_t> unnamed;
  for (const auto& [leaf, registers] : cpu.cpuid) {
    if (!IsLivePmuLeaf(cpu, leaf.leaf) || !cpu.Cpuid(leaf.leaf, leaf.subleaf).known()) continue;
    for (const Register reg : {kEax, kEbx, kEcx, kEdx}) {
      const std::uint64_t bits = registers[reg] & ~NamedBits(0, leaf, reg);
      if (bits == 0) continue;
      unnamed[fmt::format("CPUID {:#x}.{} E{}X", leaf.leaf, leaf.subleaf, "ABCD"[reg])] = bits;
    }
  }
  const std::uint64_t bits =
      cpu.Msr(kPerfCapabilities).value_or(0) & ~NamedBits(kPerfCapabilities, {}, kEax);
  if (bits != 0) unnamed["MSR " + Hex(kPerfCapabilities)] = bits;
  return unnamed;
}

}  // namespace pmuvet
