#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "fixtures/perf/attr.h"
#include "fixtures/support/process.h"

namespace pmuvet::lbr {

// A child process on our CPU that has the LBR whenever we sleep, and fills it with the near branch
// workload.
class Neighbour {
 public:
  explicit Neighbour(const perf::Attr& event);

  // How often it has run the branch workload.
  std::uint64_t rounds() const { return *rounds_; }

 private:
  std::shared_ptr<std::atomic<std::uint64_t>> rounds_;  // in memory that both share
  Process process_;
};

}  // namespace pmuvet::lbr
