#include "reports/console.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <set>
#include <unordered_map>

#include "fixtures/support/cpus.h"
#include "fixtures/support/text.h"
#include "fixtures/support/transformed.h"
#include "reports/digest.h"

namespace pmuvet {
namespace {

// How much a brief summary shows of each list.
constexpr std::size_t kBriefHosts = 8;
constexpr std::size_t kBriefChecks = 3;
constexpr std::size_t kBriefVariants = 4;
constexpr std::size_t kBriefFindings = 4;
constexpr std::size_t kBriefLogLines = 8;
constexpr std::size_t kBriefFollowers = 12;

Style StyleOf(Outcome outcome) {
  if (outcome == Outcome::kPass) return Style::kGreen;
  if (outcome == Outcome::kFail) return Style::kRed;
  return outcome == Outcome::kSkip ? Style::kDim : Style::kYellow;
}

Style StyleOf(Verdict verdict) {
  if (verdict == Verdict::kConforms) return Style::kGreen;
  return verdict == Verdict::kMismatch ? Style::kRed : Style::kYellow;
}

std::string Upper(std::string word) {
  for (char& c : word) c = static_cast<char>(std::toupper(c));
  return word;
}

// Sentences in the order of first appearance, each with the hosts and checks that it is true of.
class Remarks {
 public:
  struct Remark {
    std::string text;
    std::vector<std::size_t> hosts;
    std::set<std::string> checks;
  };

  Remark& Add(const std::string& text, std::size_t host) {
    const auto [at, added] = index_.try_emplace(text, remarks_.size());
    if (added) remarks_.push_back({.text = text});
    Remark& remark = remarks_[at->second];
    if (remark.hosts.empty() || remark.hosts.back() != host) remark.hosts.push_back(host);
    return remark;
  }

  const std::vector<Remark>& all() const { return remarks_; }

 private:
  std::vector<Remark> remarks_;
  std::unordered_map<std::string, std::size_t> index_;
};

class Summary {
 public:
  Summary(const Results& results, FILE* stream, Verbosity verbosity)
      : results_(results),
        hosts_(results.hosts),
        labels_(HostLabels(results)),
        out_(stream),
        verbose_(verbosity == Verbosity::kVerbose) {}

  void Print() {
    for (std::size_t host = 0; host < hosts_.size(); ++host) PrintHost(host);
    Paragraph();
    PrintNotes();
    PrintByCause(Outcome::kWaived);
    PrintByCause(Outcome::kBlocked);
    PrintOwnProblems();
    for (const Outcome outcome : {Outcome::kError, Outcome::kFail}) {
      std::vector<Group> groups = GroupIdentical(results_, outcome);
      const auto rare = KeepCommonest(groups, Limit(kBriefVariants));
      for (const Group& group : groups) PrintGroup(group);
      for (const auto& [id, hosts] : rare) {
        Line(out_.Tag(StyleOf(outcome), Upper(Name(outcome))) +
             out_.Paint(Style::kBold, Printable(id)) + " in other ways too; --verbose shows them");
        PrintHostList(hosts);
      }
    }
    PrintVerdict();
  }

 private:
  bool many() const { return hosts_.size() > 1; }
  std::size_t Limit(std::size_t brief) const { return verbose_ ? SIZE_MAX : brief; }

  // A blank line, if anything comes both before and after it.
  void Paragraph() { gap_ = started_; }

  void Line(const std::string& text) {
    out_.Line((gap_ ? "\n" : "") + text);
    started_ = true;
    gap_ = false;
  }

  void Detail(const std::string& label, const std::string& value) {
    Line(out_.Detail(label, value));
  }

  void PrintHostList(const std::vector<std::size_t>& hosts) {
    if (!many()) return;
    const auto names = Transformed(hosts, [&](std::size_t host) { return labels_[host]; });
    if (hosts.size() == 1) return Detail("host", names.front());
    if (hosts.size() == hosts_.size()) return Detail("hosts", fmt::format("all {}", hosts.size()));
    Detail("hosts", Some(names, Limit(kBriefHosts)));
  }

  void PrintHost(std::size_t index) {
    const HostResults& host = hosts_[index];
    const Verdict verdict = VerdictOf(host);
    const std::string machine = DescribeMachine(host);
    const std::string name = out_.Paint(Style::kBold, labels_[index]);
    if (verbose_) Paragraph();
    if (!many()) {
      Line(name + (machine.empty() ? "" : ": " + machine));
    } else if (verbose_ || verdict != Verdict::kConforms) {
      Line(out_.Tag(StyleOf(verdict), Name(verdict)) + name + ": " + OutcomeCounts(host).Text() +
           (machine.empty() ? "" : out_.Paint(Style::kDim, " (" + machine + ")")));
    }
    if (!verbose_) return;
    for (const Result& result : host.results) {
      std::vector<std::string> place;
      if (result.core != kAllCores) place.push_back(Printable(result.core));
      if (result.cpu) place.push_back(fmt::format("CPU {}", *result.cpu));
      const std::string reason = ReasonOf(result);
      Line("  " + out_.Tag(StyleOf(result.outcome), Name(result.outcome)) + Printable(result.id) +
           (place.empty() ? "" : " [" + Join(place, ", ") + "]") +
           (reason.empty() ? "" : ": " + reason));
    }
  }

  void PrintRemarks(Style style, const std::string& tag, const Remarks& remarks) {
    for (const Remarks::Remark& remark : remarks.all()) {
      Line(out_.Tag(style, tag) + remark.text);
      if (!remark.checks.empty()) {
        Detail(remark.checks.size() == 1 ? "check" : "checks",
               Some({remark.checks.begin(), remark.checks.end()}, Limit(kBriefChecks)));
      }
      PrintHostList(remark.hosts);
    }
  }

  void PrintNotes() {
    Remarks unchecked, notes;
    for (std::size_t host = 0; host < hosts_.size(); ++host) {
      const RunFacts& run = hosts_[host].run;
      std::string selection;
      for (const std::string& glob : run.only) selection += " --only " + Printable(glob);
      for (const std::string& glob : run.skip) selection += " --skip " + Printable(glob);
      if (!selection.empty()) notes.Add("checks were selected with" + selection, host);
      for (const std::string& note : hosts_[host].notes) notes.Add(Printable(note), host);
      for (const std::string& line : hosts_[host].unchecked) unchecked.Add(Printable(line), host);
    }
    PrintRemarks(Style::kDim, "unchecked", unchecked);
    PrintRemarks(Style::kDim, "note", notes);
  }

  void PrintByCause(Outcome outcome) {
    Remarks causes;
    for (std::size_t host = 0; host < hosts_.size(); ++host) {
      for (const Result& result : hosts_[host].results) {
        if (result.outcome != outcome) continue;
        const std::string cause = IsBehindFailure(hosts_[host], result)
                                      ? "by the failure of " + Printable(result.blocked_by)
                                      : ReasonOf(result);
        causes.Add(cause, host).checks.insert(Printable(result.id));
      }
    }
    PrintRemarks(Style::kYellow, Name(outcome), causes);
  }

  void PrintOwnProblems() {
    Remarks problems;
    for (std::size_t host = 0; host < hosts_.size(); ++host) {
      for (const std::string& problem : OwnProblems(hosts_[host])) problems.Add(problem, host);
    }
    PrintRemarks(Style::kYellow, "incomplete", problems);
  }

  void PrintGroup(const Group& group) {
    Result result = *group.first;
    std::vector<std::string> place = group.cores;
    if (group.hosts.size() == 1 && !group.cpus.empty()) {
      place.push_back("CPU " + FormatCpuList(group.cpus));
    }
    Paragraph();
    Line(out_.Tag(StyleOf(result.outcome), Upper(Name(result.outcome))) +
         out_.Paint(Style::kBold, Printable(result.id)) +
         (place.empty() ? "" : " [" + Join(place, ", ") + "]") +
         (many() ? " on " + Count(group.hosts.size(), "host") : ""));
    if (!result.reason.empty()) Detail("reason", Printable(result.reason));
    PrintHostList(group.hosts);

    std::vector<std::string> left_out;
    const auto shorten = [&](auto& items, std::size_t brief, const char* noun) {
      if (items.size() <= Limit(brief)) return;
      left_out.push_back(Count(items.size() - brief, noun));
      items.resize(brief);
    };
    shorten(result.findings, kBriefFindings, "more finding");
    shorten(result.kernel_log, kBriefLogLines, "more kernel line");
    for (const auto& [label, value] : DetailsOf(hosts_[group.hosts.front()], result)) {
      Detail(label, label == "observed" ? out_.Paint(Style::kRed, value) : value);
    }
    std::vector<const Result*> followers = group.followers;
    shorten(followers, kBriefFollowers, "more later failure");
    for (const Result* follower : followers) {
      Detail("then",
             fmt::format("{} {}: {}", Upper(Name(follower->outcome)),
                         out_.Paint(Style::kBold, Printable(follower->id)), ReasonOf(*follower)));
    }
    if (!left_out.empty()) Detail("", "--verbose shows " + Join(left_out, " and "));
    Paragraph();
  }

  void PrintVerdict() {
    const Verdict worst = VerdictOf(results_);
    if (worst == Verdict::kConforms && !verbose_) gap_ = false;
    if (worst != Verdict::kConforms) Paragraph();
    Line(out_.Paint(StyleOf(worst), Upper(Name(worst))) + ": " + Totals(results_));
  }

  const Results& results_;
  const std::vector<HostResults>& hosts_;
  std::vector<std::string> labels_;
  Terminal out_;
  bool verbose_;
  bool started_ = false;
  bool gap_ = false;
};

}  // namespace

void Progress::Start(const std::string& id, const std::string& core, std::size_t done,
                     std::size_t total) {
  if (!terminal_.interactive()) return;
  std::string line = fmt::format("[{}/{}] {}", std::min(done + 1, total), total, id);
  if (!core.empty() && core != kAllCores) line += " [" + core + "]";
  // A line that wraps cannot be redrawn.
  line = Printable(Printable(line).substr(0, terminal_.columns() - 1));
  terminal_.Write("\r" + line + "\x1b[K");
  shown_ = true;
}

void Progress::Clear() {
  if (shown_) terminal_.Write("\r\x1b[K");
  shown_ = false;
}

void PrintSummary(const Results& results, FILE* stream, Verbosity verbosity) {
  Summary(results, stream, verbosity).Print();
}

}  // namespace pmuvet
