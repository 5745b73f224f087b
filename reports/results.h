#pragma once

#include <map>
#include <string>
#include <vector>

#include "fixtures/check/result.h"

namespace pmuvet {

enum class Verdict { kConforms, kMismatch, kIncomplete };

// What the machine was. A fact that is not known is empty.
struct MachineFacts {
  std::string model;  // "Sapphire Rapids"
  std::string cpu;    // "GenuineIntel family 6 model 0x8f stepping 8"
  std::string microcode;
  std::string kernel;
  std::string expectation_file;

  bool operator==(const MachineFacts&) const = default;
};

// How one host was checked. Merged results may have hosts from different runs.
struct RunFacts {
  std::string version;              // pmuvet's
  std::string expectations_digest;  // of every file that was loaded
  std::string started;              // UTC, as 2026-01-31T08:00:00Z
  double seconds = 0;
  std::vector<std::string> only;
  std::vector<std::string> skip;
  // With "--only ID" added, these words run one check again in the same way.
  std::vector<std::string> rerun;

  bool operator==(const RunFacts&) const = default;
};

struct HostResults {
  std::string name;
  bool emulated = false;
  Profile profile = Profile::kMetal;
  bool profile_declared = false;
  MachineFacts machine;
  RunFacts run;
  // Why this host cannot conform, whatever its results: an unknown model, an interrupted run.
  std::vector<std::string> incomplete_because;
  // What this run says nothing about: a core type, the live checks of a dump, those behind a flag.
  std::vector<std::string> unchecked;
  // What changes no verdict: features that a guest lacks, unused waivers.
  std::vector<std::string> notes;
  // The decoded PMU: core type, then field, then value.
  std::map<std::string, std::map<std::string, std::string>> pmu;
  std::vector<Result> results;

  bool operator==(const HostResults&) const = default;
};

struct Results {
  std::vector<HostResults> hosts;

  bool operator==(const Results&) const = default;
};

// Reports and stored results give a result's `ended_early`, `findings_left_out`, `waived_by` and
// `waived_outcome` among its measurements. The second takes them back out.
std::map<std::string, std::string> PublishedMeasurements(const Result& result);
void SeparateMeasurements(Result& stored);

std::string Name(Verdict verdict);
Verdict VerdictOf(const HostResults& host);
Verdict VerdictOf(const Results& results);  // the worst

enum ExitStatus { kExitConforms = 0, kExitMismatch = 1, kExitBadInput = 2, kExitIncomplete = 3 };
ExitStatus ExitStatusOf(const Results& results);

}  // namespace pmuvet
