#pragma once

#include <cstddef>
#include <string>

#include "reports/digest.h"

// The thin writers: formats that know only a flat list of named cases. See reports/stream.h.

namespace pmuvet {

struct NamedCase {
  std::size_t number;  // from 1
  std::string name;    // [A-Za-z0-9_.-]+, and unique
  Outcome outcome;     // never kBlocked: that is a skip behind a failure, and else an error
  std::string reason;  // Printable, as are the details
  Details details;
  double seconds;
};

// KTAP and TAP. Flat, since plain TAP parsers lose nested results.
std::string KtapComment(const std::string& printable);
std::string KtapCase(const NamedCase& named);

std::string LavaComment(const std::string& printable);
std::string LavaCase(const NamedCase& named);

// An item of tmt's list of results, and the whole list.
std::string TmtCase(const NamedCase& named);
std::string TmtList(const std::vector<std::string>& cases);

}  // namespace pmuvet
