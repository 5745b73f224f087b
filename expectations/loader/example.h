#pragma once

#include <cstddef>
#include <string_view>

#include "expectations/loader/library.h"

namespace pmuvet {

struct MachineSelector;
struct Model;

// The model that `name` names, as "Alder Lake" or "alder-lake". Throws InputError.
const Model& ModelNamed(const Library& library, std::string_view name);

// Which of the machines that a file describes.
struct ExampleOptions {
  std::size_t pick = 0;                          // the alternative, wherever there are several
  std::vector<const MachineSelector*> narrowed;  // its model, stepping and microcode meet these too
  bool set_unknown = false;  // fields that are not known are all ones, and not 0
};

// The registers that a file describes, as a machine with one CPU of each core type and no kernel.
Snapshot ExampleMachine(const Library& library, const Model& model, const ExampleOptions& options);

inline Snapshot ExampleMachine(const Library& library, const Model& model, std::size_t pick = 0) {
  return ExampleMachine(library, model, ExampleOptions{pick});
}

inline Snapshot ExampleMachine(const Library& library, std::string_view name) {
  return ExampleMachine(library, ModelNamed(library, name));
}

}  // namespace pmuvet
