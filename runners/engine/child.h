#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "runners/engine/cutoff.h"

namespace pmuvet {

struct ChildReport {
  std::string line;     // what `work` returned
  std::string trouble;  // or why that never came: a crash, the deadline, the cutoff
  bool cut_off = false;
};

// Runs `work`, which returns one line, in a child process pinned to `cpu`. When this returns, the
// child and all that it started have been killed.
ChildReport RunInChild(int cpu, std::chrono::seconds deadline, const Cutoff& cutoff,
                       const std::function<std::string()>& work);

}  // namespace pmuvet
