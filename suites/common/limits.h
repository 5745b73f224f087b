#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fixtures/machine/fields.h"
#include "suites/common/invariants.h"

// Compares the register fields of CPUs with a model's file, or those of a guest with its host's.
namespace pmuvet {

inline constexpr const char* kMismatchRemedy =
    "Check the firmware settings and the microcode; in a guest, the CPU model that the hypervisor "
    "presents. If healthy parts differ, allow the value in a file under --expectations.";

enum class Registry { kCpuid, kMsrs };

// The body of AREA.caps.match_model and AREA.msrs.match_model: one finding for each wrong field.
// On metal a value is one of the file's. In a guest it may be less, as its field declares.
void MatchModel(Context& check, std::string_view area, Registry registry);

struct HostComparison {
  Findings findings;
  int compared = 0;
  std::optional<Gap> unreadable;  // a CPUID leaf that either side should have shown
  // Fields in which the guest may claim something, and that one of the two inputs does not show.
  std::vector<std::string> not_compared;
};

// What `guests` claim beyond all of the host's CPUs: a guest may be pinned to one type of core.
HostComparison CompareWithHost(const CpuList& guests, const CpuList& hosts,
                               const std::vector<const Field*>& fields);

}  // namespace pmuvet
