#pragma once

#include <string>

#include "expectations/loader/library.h"
#include "expectations/loader/selector.h"
#include "fixtures/check/context.h"
#include "reports/results.h"

namespace pmuvet {

Profile DefaultProfile(const Snapshot& machine);

// All of a host's report that no check has to run for. `draft_command` is what the user
// should run if the model is unknown.
HostResults DescribeHost(const Subject& subject, const Library& library,
                         const std::string& draft_command);

MachineAttributes AttributesOf(const Subject& subject);

// As 2026-01-31T08:00:00Z.
std::string UtcNow();

}  // namespace pmuvet
