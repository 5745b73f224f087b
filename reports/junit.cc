#include <fmt/core.h>

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>

#include "fixtures/support/text.h"
#include "reports/digest.h"
#include "reports/write.h"

namespace pmuvet {
namespace {

using Counts = std::map<std::string_view, std::size_t>;  // of XML elements, by name

void Set(pugi::xml_node node, const char* name, const std::string& value) {
  node.append_attribute(name) = value.c_str();
}

// The schema allows three decimals.
std::string Seconds(double seconds) { return fmt::format("{:.3f}", seconds); }

// Jenkins splits a class from its package at the last dot.
std::string WithoutDots(std::string name) {
  std::replace(name.begin(), name.end(), '.', '_');
  return name;
}

// Of a result that did not pass.
std::string_view ElementFor(const HostResults& host, const Result& result) {
  if (result.outcome == Outcome::kFail) return "failure";
  const bool skipped = result.outcome == Outcome::kSkip || result.outcome == Outcome::kWaived ||
                       IsBehindFailure(host, result);
  return skipped ? "skipped" : "error";
}

void AddProperties(pugi::xml_node suite, const HostResults& host) {
  pugi::xml_node properties = suite.append_child("properties");
  const auto add = [&](const char* name, const std::string& value) {
    if (value.empty()) return;
    pugi::xml_node property = properties.append_child("property");
    Set(property, "name", name);
    Set(property, "value", Printable(value));
  };
  add("verdict", Name(VerdictOf(host)));
  add("emulated", host.emulated ? "true" : "false");
  add("profile", Name(host.profile));
  add("model", host.machine.model);
  add("cpu", host.machine.cpu);
  add("microcode", host.machine.microcode);
  add("kernel", host.machine.kernel);
  add("pmuvet", host.run.version);
  add("expectations", host.run.expectations_digest);
  add("only", Join(host.run.only, " "));
  add("skip", Join(host.run.skip, " "));
}

// GitLab shows only the body, and Jenkins only the message of a skip, so both hold the reason.
void AddOutcome(pugi::xml_node test, std::string_view element, const HostResults& host,
                const Result& result) {
  const std::string reason = LabelledReason(result);
  std::string body = reason;
  if (element != "skipped" || !result.findings.empty()) {
    Details details = DetailsOf(host, result);
    details.emplace_back("host", Printable(host.name));
    if (result.cpu) details.emplace_back("cpu", std::to_string(*result.cpu));
    details.emplace_back("machine", DescribeMachine(host));
    for (const auto& [label, value] : details) {
      if (!value.empty()) body += fmt::format("\n{:<9} {}", label, value);
    }
  }
  pugi::xml_node node = test.append_child(std::string(element).c_str());
  Set(node, "message", reason);
  if (element != "skipped") Set(node, "type", Name(result.outcome));
  node.text() = body.c_str();
}

void AddCases(pugi::xml_node suite, const std::string& label, const HostResults& host,
              Counts& counts) {
  const auto add = [&](const Result& result, const std::string& group, const std::string& name) {
    pugi::xml_node test = suite.append_child("testcase");
    Set(test, "classname", label + "." + group);
    Set(test, "name", name);
    Set(test, "time", Seconds(result.seconds));
    ++counts["testcase"];
    if (result.outcome == Outcome::kPass) return;
    const std::string_view kind = ElementFor(host, result);
    ++counts[kind];
    AddOutcome(test, kind, host, result);
  };

  const std::vector<std::string> suffixes = CaseSuffixes(host);
  std::vector<std::string> cases;
  cases.reserve(host.results.size());
  for (std::size_t i = 0; i < host.results.size(); ++i) {
    const Result& result = host.results[i];
    cases.push_back(WithoutDots(Printable(result.core)) + "." + Printable(result.id) + suffixes[i]);
  }
  MakeUnique(cases);  // GitLab keeps only the first of a name
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const std::size_t dot = cases[i].find('.');
    add(host.results[i], cases[i].substr(0, dot), cases[i].substr(dot + 1));
  }

  if (const std::vector<std::string> problems = OwnProblems(host); !problems.empty()) {
    add({.outcome = Outcome::kError, .reason = Join(problems, "; ")}, "host", kCompleteCase);
  }
}

Counts AppendSuite(std::ostream& out, const std::string& label, const HostResults& host) {
  pugi::xml_document document;
  pugi::xml_node suite = document.append_child("testsuite");
  AddProperties(suite, host);
  Counts counts;
  AddCases(suite, label, host, counts);
  std::string notes;
  for (const auto& [kind, remark] : RemarksOf(host)) notes += fmt::format("{}: {}\n", kind, remark);
  if (!notes.empty()) suite.append_child("system-out").text() = notes.c_str();

  Set(suite, "name", label);
  Set(suite, "tests", std::to_string(counts["testcase"]));
  Set(suite, "failures", std::to_string(counts["failure"]));
  Set(suite, "errors", std::to_string(counts["error"]));
  Set(suite, "skipped", std::to_string(counts["skipped"]));
  Set(suite, "time", Seconds(host.run.seconds));
  Set(suite, "hostname", Printable(host.name));
  if (!host.run.started.empty()) Set(suite, "timestamp", Printable(host.run.started));
  suite.print(out, " ", pugi::format_default, pugi::encoding_utf8, 1);
  return counts;
}

}  // namespace

std::string ToJunit(const Results& results) {
  // An empty report is green in GitLab.
  if (results.hosts.empty()) return ToJunit(NoHostChecked());
  std::vector<std::string> labels = HostLabels(results);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    // In the name, since that is all that GitLab shows of a pass.
    labels[i] = WithoutDots(labels[i]) + (results.hosts[i].emulated ? " (emulated)" : "");
  }
  MakeUnique(labels);

  std::ostringstream suites;
  Counts total;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const Counts counts = AppendSuite(suites, labels[i], results.hosts[i]);
    for (const auto& [element, count] : counts) total[element] += count;
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="pmuvet" tests="{}" failures="{}" errors="{}">
{}</testsuites>
)",
                     total["testcase"], total["failure"], total["error"], suites.view());
}

}  // namespace pmuvet
