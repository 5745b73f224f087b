// What the driver tells tools about its event codes.
#include <functional>

#include "fixtures/support/text.h"
#include "suites/power/model.h"

namespace pmuvet::power {
namespace {

constexpr const char* kNoFile = "no such file";

std::string Show(const Value& value) {
  const auto* code = std::get_if<std::uint64_t>(&value);
  if (code == nullptr) return std::get<std::string>(value);
  return *code == 0 ? kNoFile : "event=" + Hex(*code);
}

// Holds each file of a sysfs folder against the model's key of the same name. A later kernel may
// add files, so those that the model does not mention are only recorded.
void CheckFolder(Context& check, const std::string& folder,
                 const std::function<Value(const std::string&)>& parse, const Value& missing) {
  const auto expected = ExpectedUnder(check, fmt::format("power.{}.", folder));
  std::map<std::string, Value> observed;
  std::vector<std::string> unstated;
  for (const std::string& name : check.core_pmu().List(folder)) {
    const std::string text = Known(check.core_pmu().Read(fmt::format("{}/{}", folder, name)));
    observed[KeyOf(name)] = parse(std::string(Trim(text)));
    if (!expected.contains(KeyOf(name))) unstated.push_back(name);
  }
  check.Record("files", observed.size());
  if (!unstated.empty()) check.Record("not_in_the_model", Join(unstated, " "));
  for (const auto& [key, stated] : expected) {
    const Value value = observed.contains(key) ? observed.at(key) : missing;
    check.Expect(stated->Allows(value),
                 Citing(*stated, {fmt::format("power.{}.{}", folder, key),
                                  Show(stated->any_of.at(0)), Show(value), Layer::kKernel}));
  }
}

Value ParseAlias(const std::string& text) {
  constexpr std::string_view kPrefix = "event=";
  if (!text.starts_with(kPrefix)) return text;
  const std::uint64_t code = ParseNumber(text.substr(kPrefix.size())).value_or(0);
  return code != 0 ? Value(code) : Value(text);
}

PMUVET_CHECK(.id = "power.sysfs.format",
             .rule = "format/ places each field of an event code where the model has it.",
             .source = "Linux arch/powerpc/perf/isa207-common.c, power9-pmu.c and power10-pmu.c",
             .remedy = "Update the kernel: perf encodes events wrongly with this one.",
             .caught = {UnitTest("PowerStatic.AMissingOrMovedFormatFieldFails")}) {
  CheckFolder(
      check, "format", [](const std::string& text) { return Value(text); }, std::string(kNoFile));
}

PMUVET_CHECK(.id = "power.sysfs.events",
             .rule = "events/ gives each named event the code that this model and stepping have.",
             .source = "Linux arch/powerpc/perf/power8-events-list.h and its successors",
             .remedy = "Update the kernel: these names count something else with this one.",
             .caught = {UnitTest("PowerStatic.AWrongEventCodeFails")}) {
  CheckFolder(check, "events", ParseAlias, std::uint64_t{0});
}

}  // namespace
}  // namespace pmuvet::power
