#pragma once

#include <string>

#include "reports/results.h"

namespace pmuvet {

// junit.xml: a suite for each host. A case's class is "host.core" and its name the check's id.
std::string ToJunit(const Results& results);

// report.html: one page that loads nothing else. Only its filters and host panels need a script.
std::string ToHtml(const Results& results);

// Makes `folder` and writes results.json, junit.xml and report.html there, each by rename.
// Throws InputError.
void WriteReports(const Results& results, const std::string& folder);

}  // namespace pmuvet
