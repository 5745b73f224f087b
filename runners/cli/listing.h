#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pmuvet {

using Row = std::vector<std::string>;

// A line for each row, with its cells made printable and lined up.
std::string InColumns(std::vector<Row> rows);

// To standard output. Throws InputError if it cannot be written: it may be a file on a full disk.
void Print(std::string_view text);

}  // namespace pmuvet
