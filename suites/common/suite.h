#pragma once

// All that a file of checks is written with: the declaration, needs, matchers and measuring.

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "fixtures/machine/identity.h"
#include "fixtures/measure/requests.h"
#include "fixtures/perf/sysfs_pmu.h"
#include "fixtures/support/text.h"
#include "fixtures/support/transformed.h"
#include "suites/common/driver_facts.h"
#include "suites/common/limits.h"
#include "suites/common/needs.h"
