#include "runners/engine/pmu_table.h"

#include <algorithm>
#include <set>

#include "expectations/loader/observation.h"
#include "expectations/loader/resolution.h"
#include "fixtures/machine/fields.h"
#include "fixtures/support/text.h"
#include "suites/common/invariants.h"

namespace pmuvet {
namespace {

// As reports write it: a register's flag is 0 or 1.
std::string Display(const Key& key, const Value& value) {
  return key.field != nullptr ? Format(*key.field, std::get<std::uint64_t>(value))
                              : Format(key, value);
}

PmuColumn DecodeCpu(const Snapshot& machine, const Cpu& cpu) {
  Observation seen = ObserveFields(cpu);
  Observation traits = DeriveTraits(seen);
  seen.merge(ObserveSystem(machine, cpu));
  seen.merge(traits);
  PmuColumn column;
  for (const auto& [key, value] : seen) column.emplace(key->name, Display(*key, value));
  for (const auto& [place, bits] : UnnamedBits(cpu)) column["unnamed bits of " + place] = Hex(bits);
  return column;
}

void ListKeys(const std::string& prefix, std::set<std::string>& wanted,
              std::vector<std::string>& keys) {
  for (const std::string& name : NamesUnder(prefix)) {
    if (wanted.erase(prefix + name) != 0) keys.push_back(prefix + name);
    ListKeys(prefix + name + ".", wanted, keys);
  }
}

}  // namespace

PmuColumn DecodePmu(const Snapshot& machine, const std::vector<const Cpu*>& cpus) {
  if (cpus.size() == 1) return DecodeCpu(machine, *cpus.front());
  std::map<std::string, std::map<std::string, std::vector<int>>> cpus_by_value;
  for (const Cpu* cpu : cpus) {
    for (const auto& [key, value] : DecodeCpu(machine, *cpu)) {
      cpus_by_value[key][value].push_back(cpu->number);
    }
  }
  PmuColumn column;
  for (const auto& [key, values] : cpus_by_value) {
    std::vector<std::string> parts;
    for (const auto& [value, numbers] : values) {
      parts.push_back(numbers.size() == cpus.size() ? value
                                                    : value + " (" + NameCpus(numbers) + ")");
    }
    column[key] = Join(parts, ", ");
  }
  return column;
}

PmuColumn ExpectedPmu(const Definitions& definitions, const Model& model, const Section& core) {
  std::map<std::string, std::vector<std::string>> allowed;
  for (std::size_t pick = 0, picks = 1; pick < picks; ++pick) {
    Resolution values(definitions, {.pick = pick});
    values.Inherit(core, &model);
    picks = values.alternatives();
    for (const auto& [name, expected] : values.Finish()) {
      for (const Value& value : expected.any_of) {
        const std::string text = Display(*FindKey(name), value);
        if (std::ranges::count(allowed[name], text) == 0) allowed[name].push_back(text);
      }
    }
  }
  PmuColumn column;
  for (const auto& [name, values] : allowed) column[name] = Join(values, " or ");
  return column;
}

std::vector<std::string> KeysOf(const std::vector<PmuColumn>& columns) {
  std::set<std::string> wanted;
  for (const PmuColumn& column : columns) {
    for (const auto& [key, value] : column) wanted.insert(key);
  }
  std::vector<std::string> keys;
  ListKeys("", wanted, keys);
  keys.insert(keys.end(), wanted.begin(), wanted.end());
  return keys;
}

}  // namespace pmuvet
