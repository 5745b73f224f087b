#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "fixtures/machine/snapshot.h"
#include "fixtures/support/test_files.h"

namespace pmuvet {

// The paths of one folder of the corpus's dumps, sorted.
inline std::vector<std::string> CorpusDumps(const std::string& folder) {
  const std::string path = kCorpus + "/cpuid/" + folder;
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

// What `cpuid -r` would print on this machine.
inline std::string AsCpuidDump(const Snapshot& machine) {
  std::string text;
  for (const Cpu& cpu : machine.cpus) {
    text += fmt::format("CPU {}:\n", cpu.number);
    for (const auto& [leaf, r] : cpu.cpuid) {
      text +=
          fmt::format("   {:#010x} {:#04x}: eax={:#010x} ebx={:#010x} ecx={:#010x} edx={:#010x}\n",
                      leaf.leaf, leaf.subleaf, r[kEax], r[kEbx], r[kEcx], r[kEdx]);
    }
  }
  return text;
}

}  // namespace pmuvet
