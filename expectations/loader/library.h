#pragma once

#include <memory>
#include <string>
#include <vector>

#include "expectations/loader/expectation.h"
#include "fixtures/machine/snapshot.h"

namespace pmuvet {

struct Definitions;
class Problems;

// The expectation files in force. Copies are cheap.
class Library {
 public:
  // Each of `folders` may also be one file, and outranks those before it. Without `builtin` there
  // are no built-in models, but a file may still extend a built-in microarchitecture.
  // Throws one InputError that lists every problem.
  static Library Load(bool builtin, const std::vector<std::string>& folders);

  // The same for groups of files. With a problem, the library is of no use.
  static Library Load(bool builtin, const std::vector<std::vector<std::string>>& layers,
                      Problems& problems);

  // Changes with what the files say, but not with their comments, layout or encoding.
  const std::string& digest() const { return digest_; }

  Match MatchMachine(const Snapshot& machine) const;

  const Definitions& definitions() const { return *definitions_; }

 private:
  Library(std::shared_ptr<const Definitions> definitions, std::string digest)
      : definitions_(std::move(definitions)), digest_(std::move(digest)) {}

  std::shared_ptr<const Definitions> definitions_;
  std::string digest_;
};

// The file `path`, or the *.yaml and *.yml files under it that are not hidden. Links are followed.
// Throws InputError.
std::vector<std::string> FindYamlFiles(const std::string& path);

// The same for --expectations, which must bring at least one expectation file.
std::vector<std::string> FindExpectationFiles(const std::string& path);

}  // namespace pmuvet
