#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

#include "fixtures/perf/attr.h"
#include "fixtures/perf/errno_or.h"

namespace pmuvet::cost {

// The machine lacks what a benchmark measures. The message is that feature's name.
class Missing : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A PMU, as sysfs describes it.
class Pmu {
 public:
  // The one that counts on the calling thread's CPU, if there is any.
  static std::optional<Pmu> OfThisCpu();
  static std::optional<Pmu> Named(const std::string& name);

  const std::string& name() const { return name_; }
  std::optional<std::string> Read(const std::string& file) const;

  perf::Attr Raw(std::uint64_t config) const { return {type_, config}; }
  perf::Attr Cycles() const;
  // An Intel event from its events/ folder.
  std::optional<perf::Attr> Event(const std::string& name) const;

 private:
  std::string name_;
  std::uint32_t type_ = 0;
};

// Throws Missing, naming `feature`, where this CPU has no PMU.
Pmu CorePmuFor(const std::string& feature);

// Throws Missing if the errno says that the machine lacks `feature`, and else a plain error.
[[noreturn]] void Refused(const std::string& feature, perf::Refusal refusal);

template <typename T>
T OpenOrFail(perf::ErrnoOr<T> result, const std::string& feature) {
  if (!result) Refused(feature, result.refusal());
  return std::move(result).value();
}

}  // namespace pmuvet::cost
