#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "expectations/loader/definitions.h"

namespace pmuvet {

// What decides between a section's cases and between its alternatives.
struct Situation {
  const Snapshot* machine = nullptr;  // without one, no case applies
  std::vector<const Cpu*> cpus;       // of the core type; the alternative that fits them is taken
  std::optional<std::size_t> pick;    // take this alternative, or the last if there are fewer
};

// The values of one core type, built up a section at a time. It points into the definitions.
class Resolution {
 public:
  // Starts with the defaults.
  Resolution(const Definitions& definitions, Situation situation);

  // A core type of a model; or, with no model, a microarchitecture.
  void Inherit(const Section& section, const Model* model = nullptr);
  // The overrides for the core type `name`, but for those that the model's own file outranks.
  void Override(const std::string& name);

  // Null if no value is known, or if the key is behind a gate that is expected to be clear.
  const Expected* Find(const Key& key) const;
  // The same, whatever its gates.
  const Expected* Stated(const Key& key) const;
  // Where that comes from, or null.
  const Statement* StatementOf(const Key& key) const { return slots_[key.index].statement; }
  // The gate that is expected to be clear, or null.
  const Key* ClosedGate(const Key& key) const;
  // The most sets that any `one_of` offered; at least 1.
  std::size_t alternatives() const { return alternatives_; }
  // How unlike these values `cpu` is; 0 if it has them all. A value that is not known counts too.
  std::size_t Distance(const Cpu& cpu) const;
  Expectations Finish() const;

 private:
  struct Slot {
    const Statement* statement = nullptr;
    bool inherited_unseen = false;  // captured on an ancestor only
  };

  void OverrideBelow(int layer, const std::string& name);
  void Apply(const Section& section);
  void Apply(const std::vector<Statement>& statements);
  const Alternative& Choose(const std::vector<Alternative>& sets) const;
  bool Applies(const MachineSelector& selector) const;

  const Definitions& definitions_;
  Situation situation_;
  std::vector<Slot> slots_;  // by Key::index
  std::size_t alternatives_ = 1;
  std::size_t next_override_ = 0;
};

}  // namespace pmuvet
