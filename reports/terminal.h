#pragma once

#include <cstddef>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace pmuvet {

enum class Style { kBold = 1, kDim = 2, kRed = 31, kGreen = 32, kYellow = 33 };

// What a stream can show.
class Terminal {
 public:
  explicit Terminal(FILE* stream);

  // A terminal that can redraw a line.
  bool interactive() const { return interactive_; }
  std::size_t columns() const;

  // In colour on a terminal, unless NO_COLOR is set.
  std::string Paint(Style style, std::string_view text) const;

  // The two kinds of line in a summary: "FAIL       " and then "  label    value".
  std::string Tag(Style style, const std::string& word) const;
  std::string Detail(const std::string& label, const std::string& value) const;

  void Write(std::string_view text) const;
  void Line(const std::string& text = "") const { Write(text + "\n"); }

 private:
  FILE* stream_;
  bool interactive_;
  bool colour_;
};

using Row = std::vector<std::string>;

// A line for each row, with its cells made printable and lined up.
std::string InColumns(std::vector<Row> rows);

}  // namespace pmuvet
