#pragma once

#include <stdexcept>
#include <string>

#include "fixtures/measure/measure.h"

namespace pmuvet::cost {

// The machine lacks what a benchmark measures. The message is that feature's name.
class Missing : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// This machine, of which only the PMUs are read.
const System& ThisSystem();

// The PMU that counts on the calling thread's CPU. Throws Missing, naming `feature`, without one.
const Files& CorePmuFor(const std::string& feature);

perf::Attr CyclesFor(const std::string& feature);

}  // namespace pmuvet::cost
