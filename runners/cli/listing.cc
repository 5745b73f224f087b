#include "runners/cli/listing.h"

#include <algorithm>
#include <cstdio>

#include "fixtures/support/files.h"
#include "fixtures/support/text.h"

namespace pmuvet {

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

void Print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw InputError("cannot write to standard output");
  }
}

}  // namespace pmuvet
