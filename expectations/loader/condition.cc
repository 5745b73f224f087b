#include "expectations/loader/condition.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "fixtures/machine/identity.h"
#include "fixtures/support/text.h"

namespace pmuvet {
namespace {

struct Hypervisor {
  std::string_view name;
  std::string_view signature;
};
constexpr std::array<Hypervisor, 5> kHypervisors = {{{"kvm", "KVMKVMKVM"},
                                                     {"hyper-v", "Microsoft Hv"},
                                                     {"vmware", "VMwareVMware"},
                                                     {"xen", "XenVMMXenVMM"},
                                                     {"tcg", "TCGTCGTCGTCG"}}};

std::string_view HypervisorOf(const Cpu& cpu) {
  const auto leaf = cpu.cpuid.find({0x40000000, 0});
  if (leaf == cpu.cpuid.end()) return {};
  std::array<char, 12> text{};
  std::memcpy(text.data(), &leaf->second[kEbx], text.size());
  for (const auto& [name, signature] : kHypervisors) {
    if (std::string_view(text.data(), text.size()).starts_with(signature)) return name;
  }
  return {};
}

std::string_view PlatformOf(const Snapshot& machine) {
  if (!machine.system.known()) return {};
  const auto found = machine.system->auxv.find("AT_PLATFORM");
  return found == machine.system->auxv.end() ? std::string_view() : found->second;
}

bool Meet(const std::vector<Range>& ranges, Range other) {
  return ranges.empty() || std::any_of(ranges.begin(), ranges.end(), [&](const Range& range) {
           return range.from <= other.to && other.from <= range.to;
         });
}

bool Meet(const std::vector<Range>& a, const std::vector<Range>& b) {
  return b.empty() || std::any_of(b.begin(), b.end(), [&](Range range) { return Meet(a, range); });
}

bool Meet(const std::string& a, const std::string& b) { return a.empty() || b.empty() || a == b; }

Range ReadRange(YamlFile& file, const YamlNode& node, std::uint64_t max) {
  if (node.kind != YamlNode::kMap) {
    const std::uint64_t number = file.Number(&node, max).value_or(max);
    return {number, number};
  }
  const bool min_max = node.Find("min") != nullptr || node.Find("max") != nullptr;
  const std::string low = min_max ? "min" : "from";
  const std::string high = min_max ? "max" : "to";
  file.IsMap(&node, {low, high});
  const Range range{file.Number(node.Find(low), max).value_or(0),
                    file.Number(node.Find(high), max).value_or(UINT64_MAX)};
  if (range.from > range.to) {
    file.Error(node, fmt::format("'{}' is above '{}', so nothing matches", low, high));
  }
  return range;
}

std::string Describe(const std::vector<Range>& ranges, bool hex) {
  const auto number = [&](std::uint64_t value) { return hex ? Hex(value) : std::to_string(value); };
  std::vector<std::string> parts;
  for (const auto& [from, to] : ranges) {
    if (from == to) {
      parts.push_back(number(from));
    } else {
      parts.push_back(number(from) + (to == UINT64_MAX ? " or later" : " to " + number(to)));
    }
  }
  return Join(parts, ", ");
}

}  // namespace

std::vector<Range> ReadRanges(YamlFile& file, const YamlNode* node, std::uint64_t max) {
  if (node == nullptr) return {};
  if (node->kind == YamlNode::kMap) return {ReadRange(file, *node, max)};
  std::vector<Range> ranges;
  for (const YamlNode& item : file.Items(node)) ranges.push_back(ReadRange(file, item, max));
  if (node->kind == YamlNode::kList && ranges.empty()) {
    file.Error(*node, "'" + node->key + "' is an empty list; leave it out to mean 'any'");
  }
  return ranges;
}

bool Contains(const std::vector<Range>& ranges, std::uint64_t value) {
  return Meet(ranges, Range{value, value});
}

bool Condition::Holds(const Snapshot& machine, const Cpu& cpu) const {
  const Identity part = Identify(cpu);
  return (vendor.empty() || vendor == part.vendor) && Contains(family, part.family) &&
         Contains(models, part.model) && Contains(steppings, part.stepping) &&
         (microcode.empty() || (cpu.microcode.known() && Contains(microcode, *cpu.microcode))) &&
         (pvr_mask == 0 || (cpu.pvr.known() && (*cpu.pvr & pvr_mask) == pvr_value)) &&
         (platform.empty() || platform == PlatformOf(machine)) &&
         guest.value_or(part.hypervisor) == part.hypervisor &&
         (hypervisor.empty() || hypervisor == HypervisorOf(cpu));
}

bool Condition::Overlaps(const Condition& other) const {
  return Meet(vendor, other.vendor) && Meet(family, other.family) && Meet(models, other.models) &&
         Meet(steppings, other.steppings) && Meet(microcode, other.microcode) &&
         ((pvr_value ^ other.pvr_value) & pvr_mask & other.pvr_mask) == 0 &&
         Meet(platform, other.platform) && (!guest || !other.guest || guest == other.guest) &&
         Meet(hypervisor, other.hypervisor);
}

const std::vector<std::string>& MatchKeys() {
  static const std::vector<std::string> kKeys = {"vendor", "family", "models", "steppings", "pvr"};
  return kKeys;
}

const std::vector<std::string>& ConditionKeys() {
  static const std::vector<std::string> kKeys = {"vendor",    "family", "models",
                                                 "steppings", "pvr",    "microcode",
                                                 "platform",  "guest",  "hypervisor"};
  return kKeys;
}

const std::vector<std::string>& HypervisorNames() {
  static const std::vector<std::string> kNames = [] {
    std::vector<std::string> names;
    names.reserve(kHypervisors.size());
    for (const Hypervisor& each : kHypervisors) names.emplace_back(each.name);
    return names;
  }();
  return kNames;
}

Condition ReadCondition(YamlFile& file, const YamlNode* node,
                        const std::vector<std::string>& keys) {
  if (!file.IsMap(node, keys)) return {};
  Condition condition{
      .vendor = file.Choice(node->Find("vendor"), {"GenuineIntel", "IBM"}).value_or(""),
      .family = ReadRanges(file, node->Find("family"), 0x10e),
      .models = ReadRanges(file, node->Find("models"), 0xffff),
      .steppings = ReadRanges(file, node->Find("steppings"), 0xff),
      .microcode = ReadRanges(file, node->Find("microcode"), UINT32_MAX),
      .platform = file.Text(node->Find("platform")).value_or(""),
      .guest = file.Flag(node->Find("guest")),
      .hypervisor = file.Choice(node->Find("hypervisor"), HypervisorNames()).value_or("")};
  if (!condition.hypervisor.empty()) {
    if (!condition.guest.value_or(true)) file.Error(*node, "only a guest has a hypervisor");
    condition.guest = true;
  }
  if (const YamlNode* pvr = node->Find("pvr"); file.IsMap(pvr, {"mask", "value"})) {
    condition.pvr_mask = file.Number(file.Require(*pvr, "mask"), UINT32_MAX).value_or(0);
    condition.pvr_value = file.Number(file.Require(*pvr, "value"), UINT32_MAX).value_or(0);
    if ((condition.pvr_value & ~condition.pvr_mask) != 0) {
      file.Error(*pvr, "'value' has bits outside 'mask', so nothing matches");
    }
  }
  return condition;
}

std::string Describe(const Condition& condition) {
  std::vector<std::string> parts;
  const auto add = [&](const std::string& label, const std::string& text) {
    if (!text.empty()) parts.push_back(label + text);
  };
  add("", condition.vendor);
  add("family ", Describe(condition.family, false));
  add("model ", Describe(condition.models, true));
  add("stepping ", Describe(condition.steppings, true));
  add("microcode ", Describe(condition.microcode, true));
  if (condition.pvr_mask != 0) {
    add("", fmt::format("PVR & {:#x} = {:#x}", condition.pvr_mask, condition.pvr_value));
  }
  add("platform ", condition.platform);
  if (condition.guest) add("", *condition.guest ? "in a guest" : "on bare metal");
  add("of ", condition.hypervisor);
  return Join(parts, " ");
}

}  // namespace pmuvet
