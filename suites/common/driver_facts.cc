#include "suites/common/driver_facts.h"

#include <ranges>

namespace pmuvet {

std::optional<std::string> LastLogLine(const System& system, std::string_view text) {
  if (!system.kernel_log.known()) return std::nullopt;
  for (const std::string& line : *system.kernel_log | std::views::reverse) {
    if (line.find(text) != std::string::npos) return line;
  }
  return std::nullopt;
}

void RequireBootMessages(const Context& check) {
  if (LastLogLine(check.system(), "Performance Events:")) return;
  Skip("the kernel log no longer holds the driver's boot messages");
}

bool ExpectFile(Context& check, const Files& pmu, const std::string& path,
                const std::string& expected, const std::string& detail) {
  const Probed<std::string> file = pmu.Read(path);
  const std::string observed = file.absent() ? "no such file" : Known(file);
  return check.Expect(observed == expected, {.what = path,
                                             .expected = expected,
                                             .observed = observed,
                                             .layer = Layer::kKernel,
                                             .detail = detail,
                                             .code = file.absent() ? "missing_file" : "wrong_file",
                                             .fields = {{"file", path}}});
}

Finding NotDriven(const Context& check, Feature feature, Finding finding) {
  if (finding.code.empty()) finding.code = "not_driven";
  const Expected* demand = Demand(check, feature);
  return demand == nullptr ? finding : Citing(*demand, std::move(finding));
}

}  // namespace pmuvet
