#include "runners/pool/clush.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "expectations/loader/patterns.h"
#include "fixtures/support/files.h"
#include "fixtures/support/text.h"
#include "runners/pool/subprocess.h"

namespace pmuvet {
namespace {

// A login banner comes first and the cause last.
class LastWords {
 public:
  void Add(std::string_view line) {
    if (Trim(line).empty()) return;
    if (lines_.size() == 3) lines_.erase(lines_.begin());
    lines_.emplace_back(Trim(line).substr(0, 300));
  }
  bool empty() const { return lines_.empty(); }
  std::string Text() const { return Join(lines_, "; "); }

 private:
  std::vector<std::string> lines_;
};

std::vector<std::string> NodeSet(const char* action, const std::vector<std::string>& included,
                                 const std::vector<std::string>& excluded) {
  std::vector<std::string> command = {"nodeset", action, "--separator=\\n"};
  for (const std::string& pattern : included) command.push_back(pattern);
  for (const std::string& pattern : excluded) command.insert(command.end(), {"-x", pattern});
  std::vector<std::string> lines;
  const bool done = RunClusterShell(command, "", {}, [&](std::string_view line) {
    if (!line.empty()) lines.emplace_back(line);
  });
  if (!done) throw InputError("ClusterShell cannot read the node set: " + Join(lines, " "));
  return lines;
}

// ClusterShell takes a misspelt group for an empty one, and its hosts would be a gap in the report.
void RefuseEmptyGroups(const std::string& pattern) {
  for (const std::string& part : SplitNodeSet(pattern)) {
    const bool lone_group = part.starts_with('@') && part.find_first_of("!&^") == std::string::npos;
    if (lone_group && Join(NodeSet("--count", {part}, {}), "") == "0") {
      throw InputError("there is no host in the group " + part + "; 'nodeset -l' lists the groups");
    }
  }
}

std::string Quote(const std::string& word) {
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

// Sorts clush's lines by whom they are about.
class Listener {
 public:
  explicit Listener(const Errand& errand) : errand_(errand) {
    for (const std::string& host : errand.hosts) hosts_[host];
  }

  void Hear(std::string_view line) {
    const auto [speaker, text] = SplitLabel(line);
    if (speaker == "clush" && HearClush(text)) return;
    const auto host = hosts_.find(speaker);
    if (host == hosts_.end()) return own_words_.Add(line);
    if (!errand_.take(host->first, text)) host->second.words.Add(text);
    heard_a_host_ = true;
  }

  std::map<std::string, Ending> End(bool clush_succeeded, const std::string& cutoff_reason) const {
    if (!clush_succeeded && !heard_a_host_ && cutoff_reason.empty()) {
      throw InputError("clush failed: " + own_words_.Text());
    }
    if (!heard_a_host_ && !own_words_.empty() && cutoff_reason.empty()) {
      throw InputError(
          "no line from clush names a host; leave out any --clush-option that changes its output, "
          "such as -b or -N");
    }
    std::map<std::string, Ending> endings;
    for (const auto& [name, host] : hosts_) {
      std::string why = "it ended early";
      if (host.status) {
        // ssh says 255 for all that goes wrong with a connection.
        why = *host.status == 255 ? "the connection failed"
                                  : fmt::format("it ended with status {}", *host.status);
      } else if (!cutoff_reason.empty()) {
        why = "the pool was " + cutoff_reason;
      } else if (timed_out_) {
        why = fmt::format("it did not finish within {} s", errand_.seconds);
      } else if (!clush_succeeded) {
        why = "clush failed: " + own_words_.Text();
      }
      endings[name] = {host.status, host.words.empty() ? why : why + ": " + host.words.Text()};
    }
    return endings;
  }

 private:
  struct Host {
    std::optional<int> status;
    LastWords words;
  };

  static std::pair<std::string_view, std::string_view> SplitLabel(std::string_view line) {
    const std::size_t colon = line.find(": ");
    if (colon == std::string_view::npos) return {{}, line};
    return {line.substr(0, colon), line.substr(colon + 2)};
  }

  bool HearClush(std::string_view line) {
    constexpr std::string_view kExited = "exited with exit code ";
    const auto [subject, text] = SplitLabel(line);
    const auto host = hosts_.find(subject);
    if (text == "command timeout") {
      timed_out_ = true;
    } else if (host != hosts_.end() && text.starts_with(kExited)) {
      host->second.status = ParseDigits(text.substr(kExited.size()), 10);
    } else {
      return false;
    }
    return heard_a_host_ = true;
  }

  const Errand& errand_;
  std::map<std::string, Host, std::less<>> hosts_;
  LastWords own_words_;
  bool timed_out_ = false;
  bool heard_a_host_ = false;
};

}  // namespace

std::vector<std::string> ExpandNodeSets(const std::vector<std::string>& included,
                                        const std::vector<std::string>& excluded) {
  for (const auto* patterns : {&included, &excluded}) {
    for (const std::string& pattern : *patterns) {
      if (Trim(pattern).empty() || pattern.starts_with('-')) {
        throw InputError("'" + pattern + "' is not a node set");
      }
    }
  }
  for (const std::string& pattern : included) RefuseEmptyGroups(pattern);
  const std::string count = Join(NodeSet("--count", included, excluded), "");
  if (ParseDigits(count, 10).value_or(0) > kMaxPoolHosts) {
    throw InputError(fmt::format("{} hosts are more than the limit of {}", count, kMaxPoolHosts));
  }
  return NodeSet("--expand", included, excluded);
}

bool IsPlainHostName(const std::string& name) {
  return !name.starts_with('-') && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("._-:@").find(static_cast<char>(c)) != std::string_view::npos;
  });
}

std::map<std::string, Ending> Clush(const Errand& errand, const Cutoff& cutoff) {
  std::string remote = "sh -c " + Quote(errand.script) + " sh";
  for (const std::string& argument : errand.arguments) remote += " " + Quote(argument);

  std::vector<std::string> command = {"clush"};
  command.insert(command.end(), errand.clush_options.begin(), errand.clush_options.end());
  command.insert(command.end(), {"--color=never", "-O", "maxrc=no", "-O", "verbosity=1", "-u",
                                 std::to_string(errand.seconds)});
  for (const std::string& host : errand.hosts) command.push_back("-w" + host);
  command.push_back(remote);

  Listener listener(errand);
  const bool succeeded = cutoff.Reason().empty() &&
                         RunClusterShell(
                             command, errand.input, cutoff,
                             [&](std::string_view line) { listener.Hear(line); }, errand.meanwhile);
  return listener.End(succeeded, cutoff.Reason());
}

}  // namespace pmuvet
