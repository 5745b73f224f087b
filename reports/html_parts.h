#pragma once

#include <string>
#include <string_view>

#include "reports/results.h"

// Pieces of report.html. Each function takes plain text and returns markup.

namespace pmuvet::html {

// Safe in an element and in a quoted attribute.
std::string Text(std::string_view text);

// An outcome or a verdict, in its colour.
std::string Badge(const std::string& name);

// What the machine was and how it was checked, with its notes.
std::string Facts(const HostResults& host);

// The decoded PMU: an area at a time, a column for each core type.
std::string Pmu(const HostResults& host);

// Each finding's values side by side, then the kernel's log, the rule, the remedy and the command.
std::string Explanation(const HostResults& host, const Result& result);

// The failures that are shown under another, a line each.
std::string Followers(const std::vector<const Result*>& results);

// One row of a table of results. `measured` adds its CPU and measurements.
std::string ResultRow(const Result& result, bool measured);

// "pt" of "pt.caps.match_model". Not markup.
std::string AreaOf(const std::string& id);

// reports/html/page.css and page.js, which the build embeds.
extern const char* const kStyle;
extern const char* const kScript;

}  // namespace pmuvet::html
