#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "expectations/loader/patterns.h"
#include "fixtures/machine/identity.h"

namespace pmuvet {

struct Range {
  std::uint64_t from = 0;
  std::uint64_t to = UINT64_MAX;
};

// True, too, if there are no ranges.
bool Contains(const std::vector<Range>& ranges, std::uint64_t value);

// What a machine can be selected by. A fact that is not known is empty.
struct MachineAttributes {
  std::string host;
  std::vector<std::string> model_names;  // "Sapphire Rapids", and its file's name
  std::string kernel;
  Identity part;
  std::optional<std::uint64_t> microcode;
  std::optional<std::uint32_t> pvr;
  std::string platform;  // POWER: the ISA mode, as AT_PLATFORM names it
  std::string hypervisor;
};

// All but `model_names`, which follow from the file that the others select.
MachineAttributes AttributesOf(const Snapshot& machine, const Cpu& cpu);

// Which machines a model's file, a case, an override, a waiver or a known defect applies to.
// A part that is left empty limits nothing.
struct MachineSelector {
  std::string vendor;
  std::vector<Range> family;
  std::vector<Range> models;
  std::vector<Range> steppings;
  std::vector<Range> microcode;
  std::uint32_t pvr_mask = 0;
  std::uint32_t pvr_value = 0;
  std::string platform;
  std::optional<bool> guest;
  std::string hypervisor;
  Patterns hosts;  // in lower case, as are the model names
  Patterns model_names;
  Patterns kernels;
  Patterns cores;  // for the caller to compare with each result

  // False, too, if the machine does not show what is asked about.
  bool Covers(const MachineAttributes& machine) const;
  // Whether some machine could meet both. For expectation files, which state no Patterns.
  bool Overlaps(const MachineSelector& other) const;
};

// The keys of a `match`, which name a part; of a `when` or an `override`; and of a `scope`.
std::vector<std::string> MatchKeys();
std::vector<std::string> ConditionKeys();
std::vector<std::string> ScopeKeys();
std::vector<std::string> HypervisorNames();

// Refuses what is not in `keys`. Null selects every machine.
MachineSelector ReadSelector(YamlFile& file, const YamlNode* node,
                             const std::vector<std::string>& keys);

// Of an expectation file: "GenuineIntel family 6 model 0x97, 0x9a stepping 2 to 4".
std::string Describe(const MachineSelector& selector);

}  // namespace pmuvet
