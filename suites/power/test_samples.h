#pragma once

#include <map>

#include "suites/power/registers.h"

namespace pmuvet::power {

using RegisterValues = std::map<unsigned, std::uint64_t>;

inline perf::Sample SampleWith(const RegisterValues& registers) {
  perf::Sample sample;
  sample.interrupt_registers.abi = PERF_SAMPLE_REGS_ABI_64;
  for (const auto& [number, value] : registers) {
    sample.interrupt_registers.mask |= Bit(number);
    sample.interrupt_registers.values.push_back(value);
  }
  return sample;
}

}  // namespace pmuvet::power
