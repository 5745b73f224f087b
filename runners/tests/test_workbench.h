#pragma once

#include <fmt/core.h>

#include <filesystem>
#include <string>
#include <vector>

#include "expectations/loader/example.h"
#include "fixtures/machine/fields.h"
#include "fixtures/machine/read.h"
#include "fixtures/machine/snapshot_json.h"
#include "fixtures/support/text.h"
#include "reports/json.h"
#include "runners/tests/test_program.h"

namespace pmuvet {

// A healthy part that no built-in file matches.
inline Snapshot NewPart() { return ReadMachineFile("docs/examples/b0.txt"); }

// What `cpuid -r` would show of a built-in model.
inline Snapshot PartOfModel(const std::string& model) {
  static const Library kLibrary = Library::Load(true, {});
  Snapshot machine = ExampleMachine(kLibrary, model);
  machine.origin = Origin::kCpuidTool;
  for (Cpu& cpu : machine.cpus) {
    cpu.origin = machine.origin;
    cpu.msrs.clear();
    for (const Leaf leaf : {Leaf{0xd, 1}, Leaf{0xd, 15}, Leaf{0x15, 0}}) {
      cpu.cpuid[leaf] = NewPart().cpus.front().cpuid.at(leaf);
    }
  }
  return machine;
}

inline Snapshot With(Snapshot machine, const Field& field, std::uint64_t value) {
  for (Cpu& cpu : machine.cpus) Write(cpu, field, value);
  return machine;
}

// An engineer's folder of captures, with expectation files under lab/.
class Workbench {
 public:
  Workbench() { MakeFolder(lab()); }

  std::string lab() const { return folder_ / "lab"; }
  std::string Put(const std::string& name, std::string_view yaml) const {
    return folder_.Write("lab/" + name, yaml);
  }
  std::string Save(const Snapshot& machine) {
    return folder_.Write(std::to_string(++captures_) + ".json", SnapshotToJson(machine));
  }

  // Runs a command with the flags that this bench was given.
  Ran Command(std::vector<std::string> words) const {
    words.insert(words.end(), flags.begin(), flags.end());
    return Pmuvet(std::move(words));
  }
  Ran Lint() const { return Command({"lint", lab()}); }
  Ran Judge(const std::string& capture) const {
    std::vector<std::string> words = {"judge", capture, "--out", folder_ / "out"};
    if (!std::filesystem::is_empty(lab())) words.insert(words.end(), {"--expectations", lab()});
    return Command(words);
  }
  Ran Judge(const Snapshot& machine) { return Judge(Save(machine)); }

  // Of the latest Judge.
  std::string Report(const std::string& name) const {
    return ReadFile(folder_ / ("out/" + name), kMaxResultsBytes);
  }
  HostResults Host() const { return ResultsFromJson(Report("results.json"), "out").hosts.at(0); }
  // "check what" for each finding, and "(follows CHECK)" if its result does.
  std::vector<std::string> Failures() const {
    std::vector<std::string> failures;
    for (const Result& result : Host().results) {
      const std::string cause = result.follows.empty() ? "" : " (follows " + result.follows + ")";
      for (const Finding& one : result.findings)
        failures.push_back(fmt::format("{} {}{}", result.id, one.what, cause));
    }
    return failures;
  }

  std::vector<std::string> flags;

 private:
  TempFolder folder_;
  int captures_ = 0;
};

}  // namespace pmuvet
