#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "fixtures/support/text.h"
#include "fixtures/support/transformed.h"
#include "reports/digest.h"
#include "reports/html_parts.h"
#include "reports/peers.h"
#include "reports/write.h"

namespace pmuvet {
namespace {

using html::AreaOf;
using html::Badge;
using html::Text;

// What stays out of sight, or is left to the hosts' panels, past these counts.
constexpr std::size_t kOpenGroups = 6;
constexpr std::size_t kVariantsOfACheck = 10;
constexpr std::size_t kDifferencesOfAHost = 5;

// Markup that many hosts share stands in the page once, and they refer to it by number.
class SharedMarkup {
 public:
  std::size_t Number(std::string markup) {
    const auto [at, added] = numbers_.try_emplace(std::move(markup), numbers_.size());
    if (added) all_ += at->first;
    return at->second;
  }
  const std::string& all() const { return all_; }

 private:
  std::unordered_map<std::string, std::size_t> numbers_;
  std::string all_;
};

std::vector<const Result*> WorstFirst(const HostResults& host) {
  auto results = Transformed(host.results, [](const Result& result) { return &result; });
  std::stable_sort(results.begin(), results.end(), [](const Result* a, const Result* b) {
    return Severity(a->outcome) > Severity(b->outcome);
  });
  return results;
}

// The worst outcome among one host's results in one area, and how many have it.
struct Cell {
  Outcome worst = Outcome::kSkip;
  std::size_t count = 0;

  void Add(Outcome outcome) {
    if (Severity(outcome) > Severity(worst)) *this = {outcome};
    if (outcome == worst) ++count;
  }
};

class Page {
 public:
  explicit Page(const Results& results)
      : results_(results), hosts_(results.hosts), labels_(HostLabels(results)) {
    for (const HostResults& host : hosts_) {
      for (const Result& result : host.results) areas_.insert(AreaOf(result.id));
    }
  }

  std::string Write() && {
    WriteHead();
    if (!many()) out_ += html::Facts(hosts_[0]) + html::Pmu(hosts_[0]);
    if (many()) WriteUnchecked();
    WriteFilters();
    WriteGroups();
    if (many()) {
      WriteOddHosts();
      WriteGrid();
    } else {
      out_ += "<section><h2>All results</h2><table class=\"results\">\n";
      for (const Result* result : WorstFirst(hosts_[0])) out_ += html::ResultRow(*result, true);
      out_ += "</table></section>";
    }
    out_ += fmt::format(
        "<p id=\"nothing\" hidden>Nothing matches these filters.</p></main>\n"
        "<script>\n{}</script></body></html>\n",
        html::kScript);
    return std::move(out_);
  }

 private:
  bool many() const { return hosts_.size() > 1; }

  void WriteHead() {
    const std::string subject = many() ? Count(hosts_.size(), "host") : Text(labels_[0]);
    const std::string verdict = Name(VerdictOf(results_));
    out_ += fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{0}: {1} - pmuvet</title>
<style>
{2}</style></head><body><main>
<header><h1>{0} {3} {4}</h1><p>{5}</p></header>
)",
                        subject, verdict, html::kStyle, Badge(verdict),
                        std::any_of(hosts_.begin(), hosts_.end(),
                                    [](const HostResults& host) { return host.emulated; })
                            ? Badge("emulated")
                            : "",
                        Totals(results_));
  }

  void WriteUnchecked() {
    std::map<std::string, std::size_t> hosts_by_line;
    for (const HostResults& host : hosts_) {
      for (const std::string& line : host.unchecked) ++hosts_by_line[line];
    }
    for (const auto& [line, hosts] : hosts_by_line) {
      out_ += fmt::format("<p>{} {} <span class=\"dim\">({})</span></p>\n", Badge("unchecked"),
                          Text(line), Count(hosts, "host"));
    }
  }

  void WriteFilters() {
    const auto select = [&](const char* name, const char* any, const auto& values) {
      out_ += fmt::format(R"(<select name="{0}" aria-label="{0}"><option value="">{1}</option>)",
                          name, any);
      for (const std::string& value : values) {
        out_ += fmt::format("<option value=\"{0}\">{0}</option>", Text(value));
      }
      out_ += "</select>";
    };
    out_ += fmt::format(
        R"(<form id="filters" hidden><input type="search" name="text" aria-label="filter" placeholder="Filter by {}">)",
        many() ? "host, model, kernel, microcode or failing check" : "check or reason");
    select("status", "Any outcome", AllNames<Outcome>());
    select("area", "Any area", areas_);
    out_ += "</form>\n";
  }

  std::string HostLink(std::size_t host) const {
    return fmt::format("<a href=\"#host-{}\">{}</a>", host, Text(labels_[host]));
  }

  std::string HostLinks(const std::vector<std::size_t>& hosts) const {
    if (!many()) return "";
    std::string links = "<p class=\"hosts\">";
    for (const std::size_t host : hosts) links += HostLink(host) + " ";
    return links + "</p>";
  }

  void WriteGroup(Outcome outcome, const std::string& id, const std::string& title,
                  const std::vector<std::size_t>& hosts, const std::string& body) {
    const bool open = outcome != Outcome::kWaived && ++groups_ <= kOpenGroups;
    out_ += fmt::format(
        "<details data-status=\"{}\" data-area=\"{}\"{}><summary>{} <b>{}</b> {}"
        "<span class=\"count\">{}</span></summary>{}{}</details>\n",
        Name(outcome), Text(AreaOf(id)), open ? " open" : "", Badge(Name(outcome)), Text(id),
        Text(title), many() ? Count(hosts.size(), "host") : "", body, HostLinks(hosts));
  }

  void WriteGroups() {
    const std::size_t start = out_.size();
    for (const Outcome outcome : {Outcome::kFail, Outcome::kError, Outcome::kWaived}) {
      std::vector<Group> groups = GroupIdentical(results_, outcome);
      // A check that was waived without running has nothing to show.
      std::erase_if(groups, [](const Group& group) {
        return group.first->outcome == Outcome::kWaived && group.first->findings.empty();
      });
      const auto rare = KeepCommonest(groups, kVariantsOfACheck);
      for (const Group& group : groups) {
        const Result& result = *group.first;
        const std::string cores = Join(group.cores, ", ");
        WriteGroup(outcome, result.id,
                   WithCore("", cores.empty() ? kAllCores : cores) + " " + ReasonOf(result),
                   group.hosts,
                   html::Explanation(hosts_[group.hosts.front()], result) +
                       html::Followers(group.followers));
      }
      for (const auto& [id, hosts] : rare) {
        WriteGroup(outcome, id, "in other ways too; see each host's results", hosts, "");
      }
    }
    if (out_.size() == start) return;
    out_.insert(start, "<section><h2>Findings</h2>\n");
    out_ += "</section>\n";
  }

  void WriteOddHosts() {
    const std::vector<OddHost> odd = FindOddHosts(results_);
    if (odd.empty()) return;
    out_ += "<section><h2>Unlike their model's other hosts</h2><div class=\"odd-hosts\"><table>\n";
    for (const auto& [host, differences] : odd) {
      odd_.insert(host);
      out_ += fmt::format("<tr data-host=\"host-{}\"><th>{}</th><td>{}</td><td>", host,
                          HostLink(host), Text(hosts_[host].machine.model));
      for (std::size_t i = 0; i < std::min(differences.size(), kDifferencesOfAHost); ++i) {
        const auto& [what, own, usual, agreeing] = differences[i];
        out_ += fmt::format(
            "<div>{}: <b>{}</b> <span class=\"dim\">where {} others have {}</span></div>",
            Text(what), Text(own), agreeing, Text(usual));
      }
      if (differences.size() > kDifferencesOfAHost) {
        out_ += fmt::format("and {} more", differences.size() - kDifferencesOfAHost);
      }
      out_ += "</td></tr>\n";
    }
    out_ += "</table></div></section>\n";
  }

  void WriteGridRow(std::size_t index) {
    const HostResults& host = hosts_[index];
    std::map<std::string, Cell> cells;
    std::set<std::string> pairs;
    std::string rows;
    std::string keywords;
    for (const Result* result : WorstFirst(host)) {
      const std::string area = AreaOf(result->id);
      cells[area].Add(result->outcome);
      pairs.insert(Name(result->outcome) + "=" + area);
      rows += fmt::format("{} ", rows_.Number(html::ResultRow(*result, false)));
      if (Severity(result->outcome) >= Severity(Outcome::kError)) keywords += result->id + " ";
    }
    const std::vector<std::string> problems = OwnProblems(host);
    if (!problems.empty()) pairs.insert("error=");
    rows = Trim(rows);
    out_ += fmt::format(
        "<tr id=\"host-{}\" data-pairs=\"{}\" data-keywords=\"{}\" data-rows=\"{}\" "
        "data-pmu=\"{}\">"
        "<th>{}<template>{}</template></th><td>{} {} {}</td><td>{}<div class=\"dim\">{}</div></td>",
        index, Text(Join({pairs.begin(), pairs.end()}, " ")), Text(keywords), rows,
        pmus_.Number("<div>" + html::Pmu(host) + "</div>"), HostLink(index), html::Facts(host),
        Badge(Name(VerdictOf(host))), odd_.contains(index) ? Badge("odd") : "",
        host.emulated ? Badge("emulated") : "", Text(DescribeMachine(host)),
        Text(Join(problems, "; ")));
    for (const std::string& area : areas_) {
      const Cell& cell = cells[area];
      out_ += cell.count == 0 ? "<td></td>"
                              : fmt::format("<td class=\"{0}\" data-cell=\"{1}\">{2} {0}</td>",
                                            Name(cell.worst), Text(area), cell.count);
    }
    out_ += "</tr>\n";
  }

  void WriteGrid() {
    out_ +=
        "<section><h2>Hosts <output></output></h2><table class=\"grid\"><thead><tr><th>Host</th>"
        "<th>Verdict</th><th>Machine</th>";
    for (const std::string& area : areas_) out_ += "<th>" + Text(area) + "</th>";
    out_ += "</tr></thead><tbody>\n";
    for (const Verdict verdict : {Verdict::kMismatch, Verdict::kIncomplete, Verdict::kConforms}) {
      for (std::size_t host = 0; host < hosts_.size(); ++host) {
        if (VerdictOf(hosts_[host]) == verdict) WriteGridRow(host);
      }
    }
    out_ += "</tbody></table></section>\n<template id=\"rows\">";
    out_ += rows_.all();
    out_ += "</template>\n<template id=\"pmus\">";
    out_ += pmus_.all();
    out_ +=
        "</template>\n<dialog><form method=\"dialog\"><button>Close</button></form>"
        "<div id=\"panel\"></div></dialog>\n";
  }

  const Results& results_;
  const std::vector<HostResults>& hosts_;
  std::vector<std::string> labels_;
  std::set<std::string> areas_;
  std::set<std::size_t> odd_;
  SharedMarkup rows_;
  SharedMarkup pmus_;
  std::size_t groups_ = 0;
  std::string out_;
};

}  // namespace

std::string ToHtml(const Results& results) {
  return results.hosts.empty() ? ToHtml(NoHostChecked()) : Page(results).Write();
}

}  // namespace pmuvet
