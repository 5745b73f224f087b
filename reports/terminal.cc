#include "reports/terminal.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "fixtures/support/text.h"

namespace pmuvet {
namespace {

std::string_view Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

Terminal::Terminal(FILE* stream)
    : stream_(stream),
      interactive_(isatty(fileno(stream)) == 1 && Variable("TERM") != "dumb"),
      colour_(interactive_ && Variable("NO_COLOR").empty()) {}

std::size_t Terminal::columns() const {
  winsize size{};
  // A serial console says 0.
  return ioctl(fileno(stream_), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string Terminal::Paint(Style style, std::string_view text) const {
  if (!colour_) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(style), text);
}

std::string Terminal::Tag(Style style, const std::string& word) const {
  return Paint(style, word) + std::string(word.size() < 10 ? 11 - word.size() : 1, ' ');
}

std::string Terminal::Detail(const std::string& label, const std::string& value) const {
  return "  " + Paint(Style::kDim, fmt::format("{:<8}", label)) + " " + value;
}

void Terminal::Write(std::string_view text) const {
  std::fwrite(text.data(), 1, text.size(), stream_);
  // The engine forks, and a child must not inherit unwritten text.
  std::fflush(stream_);
}

std::string InColumns(std::vector<Row> rows) {
  // One long cell pushes its own row to the right, and not all the others.
  constexpr std::size_t kWidest = 44;
  std::vector<std::size_t> widths;
  for (Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i] = Printable(row[i]);
      if (row[i].size() <= kWidest) widths[i] = std::max(widths[i], row[i].size());
    }
  }
  std::string text;
  for (Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i].resize(std::max(row[i].size(), widths[i]), ' ');
    }
    const std::string line = Join(row, "  ");
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

}  // namespace pmuvet
