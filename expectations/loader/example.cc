#include "expectations/loader/example.h"

#include <algorithm>
#include <filesystem>

#include "expectations/loader/resolution.h"
#include "fixtures/machine/fields.h"
#include "fixtures/support/files.h"
#include "fixtures/support/text.h"

namespace pmuvet {
namespace {

std::string Slug(std::string_view name) {
  std::string slug = Lower(Trim(name));
  std::ranges::replace(slug, ' ', '-');
  std::ranges::replace(slug, '_', '-');
  return slug;
}

// A number that all the conditions allow, if there is one.
std::uint32_t Common(const std::vector<const MachineSelector*>& conditions,
                     std::vector<Range> MachineSelector::*part) {
  for (const MachineSelector* condition : conditions) {
    for (const Range& range : condition->*part) {
      const auto allows = [&](const MachineSelector* other) {
        return Contains(other->*part, range.from);
      };
      if (std::ranges::all_of(conditions, allows)) return static_cast<std::uint32_t>(range.from);
    }
  }
  const std::vector<Range>& of_model = conditions.front()->*part;
  return of_model.empty() ? 0 : static_cast<std::uint32_t>(of_model.front().from);
}

Cpu BlankCpu(const std::vector<const MachineSelector*>& conditions) {
  const std::uint32_t model = Common(conditions, &MachineSelector::models);
  const std::uint32_t stepping = Common(conditions, &MachineSelector::steppings);
  if (const MachineSelector& part = *conditions.front(); part.vendor == "IBM") {
    return {.pvr = model << 16 | (stepping & 0xf0) << 4 | (stepping & 0xf) | part.pvr_value};
  }
  const std::uint32_t family = Common(conditions, &MachineSelector::family);
  const std::uint32_t base_family = std::min(family, 15U);
  const std::uint32_t signature = (family - base_family) << 20 | (model & 0xf0) << 12 |
                                  base_family << 8 | (model & 0xf) << 4 | (stepping & 0xf);
  // "GenuineIntel", and a crystal clock, which MTC packets need.
  return {.cpuid = {{{0, 0}, {0x15, 0x756e6547, 0x6c65746e, 0x49656e69}},
                    {{1, 0}, {signature, 0, 0, 0}},
                    {{7, 0}, {}},
                    {{0xa, 0}, {}},
                    {{0x15, 0}, {2, 100, 0, 0}}}};
}

}  // namespace

const Model& ModelNamed(const Library& library, std::string_view name) {
  const Model* found = nullptr;
  std::vector<std::string> names;
  for (const Model& model : library.definitions().models) {
    names.push_back(Slug(model.name));
    const std::string stem = std::filesystem::path(model.file).stem();
    if (Slug(name) == names.back() || Slug(name) == Slug(stem)) found = &model;
  }
  if (found != nullptr) return *found;
  std::ranges::sort(names);
  std::string advice = Suggestion(Slug(name), names);
  if (advice.empty() && !names.empty()) advice = "; there are: " + Join(names, ", ");
  throw InputError("no model is called '" + Printable(name) + "'" + Printable(advice));
}

Snapshot ExampleMachine(const Library& library, const Model& model, const ExampleOptions& options) {
  std::vector<const MachineSelector*> conditions = options.narrowed;
  conditions.insert(conditions.begin(), &model.condition);
  Snapshot blank{.host = model.name,
                 .arch = model.condition.vendor == "IBM" ? Arch::kPower : Arch::kX86,
                 .cpus = {BlankCpu(conditions)}};
  if (std::ranges::any_of(conditions, [](const auto* one) { return !one->microcode.empty(); })) {
    blank.cpus.front().microcode = std::uint64_t{Common(conditions, &MachineSelector::microcode)};
  }
  Snapshot machine = blank;
  machine.cpus.clear();
  for (const Section& core : model.cores) {
    Resolution values(library.definitions(), {.machine = &blank, .pick = options.pick});
    values.Inherit(core, &model);
    values.Override(core.name);
    Cpu cpu = blank.cpus.front();
    cpu.number = static_cast<int>(machine.cpus.size());
    for (const Key& key : AllKeys()) {
      if (key.field == nullptr || machine.arch != Arch::kX86) break;
      if (const Expected* expected = values.Find(key)) {
        Write(cpu, *key.field, expected->number());
      } else if (options.set_unknown && values.ClosedGate(key) == nullptr) {
        Write(cpu, *key.field, UINT64_MAX);
      }
    }
    machine.cpus.push_back(std::move(cpu));
  }
  return machine;
}

}  // namespace pmuvet
