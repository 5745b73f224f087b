#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "fixtures/machine/snapshot.h"

namespace pmuvet {

enum class Evidence {
  kCaptured,     // seen on real parts
  kDerived,      // from source or manuals
  kProvisional,  // our estimate
};

std::string Name(Evidence evidence);

// Flags are the numbers 0 and 1.
using Value =
    std::variant<std::uint64_t, std::string, std::vector<std::uint64_t>, std::vector<std::string>>;

// What one key of a model's file says: the values that it allows, or a tolerance.
struct Expected {
  std::vector<Value> any_of;
  double bound = 0;
  double gross = 0;
  Evidence evidence = Evidence::kDerived;
  std::string because;
  std::string source;  // "intel/alder-lake.yaml:21"
  // A lab's file states this for guests, so a guest must have it and not merely a subset.
  bool required = false;

  bool Allows(const Value& value) const;
  // The first of the allowed values.
  std::uint64_t number() const { return std::get<std::uint64_t>(any_of.at(0)); }
  const std::string& text() const { return std::get<std::string>(any_of.at(0)); }
  const std::vector<std::uint64_t>& numbers() const {
    return std::get<std::vector<std::uint64_t>>(any_of.at(0));
  }
  const std::vector<std::string>& words() const {
    return std::get<std::vector<std::string>>(any_of.at(0));
  }
};

// By key, such as "pt.mtc_periods". A value that nobody knows has no entry.
using Expectations = std::map<std::string, Expected, std::less<>>;

// The CPUs of one type in one machine, and what is expected of them.
struct CoreType {
  std::string name;              // p_core, e_core or lp_e_core; on POWER, core
  std::vector<const Cpu*> cpus;  // none, if the model has this type and the machine shows none
  bool known = false;            // false if no file describes it: then it has only the defaults
  Expectations expected;         // with inheritance, alternatives and overrides resolved
};

// A machine, matched with its model's file. It points into the snapshot.
struct Match {
  std::string model;            // "Alder Lake"; empty if no file matches
  std::string file;             // "intel/alder-lake.yaml"
  bool reviewed = true;         // false for a draft
  std::string nearest;          // of an unknown model: the known one that is most like it
  std::vector<CoreType> cores;  // every CPU is in exactly one
};

}  // namespace pmuvet
