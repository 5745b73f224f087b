#include "runners/out_folder.h"

#include <unistd.h>

#include <cstdio>

#include <algorithm>
#include <filesystem>
#include "fixtures/support/files.h"
#include "reports/json.h"
#include "reports/write.h"

namespace pmuvet {
namespace {

constexpr const char* kMarkName = "pmuvet";
constexpr std::string_view kMarkStart = "the run did not start its checks: ";

std::string SetAsideIn(const std::string& folder) { return folder + "/results.json.old"; }

bool HoldsMark(const std::string& folder) {
  constexpr std::size_t kMostBytes = 1 << 20;
  const std::string path = folder + "/" + kResultsName;
  std::error_code unreadable;  // a pipe in its place would never end
  if (!std::filesystem::is_regular_file(path, unreadable)) return false;
  try {
    return IsMark(ResultsFromJson(ReadFile(path, kMostBytes), path));
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

bool IsMark(const Results& results) {
  if (results.hosts.size() != 1) return false;
  const HostResults& host = results.hosts.front();
  return host.name == kMarkName && host.results.empty() && host.incomplete_because.size() == 1 &&
         host.incomplete_because.front().starts_with(kMarkStart);
}

void MarkNotStarted(const std::string& folder, const std::string& why) {
  if (!HoldsMark(folder)) {
    std::rename((folder + "/" + kResultsName).c_str(), SetAsideIn(folder).c_str());
  }
  // Even on a full disk, the earlier verdict must go.
  for (const char* name : {"/junit.xml", "/report.html"}) unlink((folder + name).c_str());
  WriteReports({{{.name = kMarkName, .incomplete_because = {std::string(kMarkStart) + why}}}},
               folder);
}

int WithOutFolder(const std::string& folder, const std::function<int()>& command) {
  if (folder.empty()) return command();
  MarkNotStarted(folder, "it is still waiting, or was killed");
  try {
    return command();
  } catch (const std::exception& error) {
    if (HoldsMark(folder)) MarkNotStarted(folder, error.what());
    throw;
  }
}

void SaveReports(const Results& results, const std::string& folder) {
  WriteReports(results, folder);
  const auto was_reached = [](const HostResults& host) { return !host.machine.cpu.empty(); };
  if (std::ranges::any_of(results.hosts, was_reached)) unlink(SetAsideIn(folder).c_str());
}

}  // namespace pmuvet
