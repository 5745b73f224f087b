#pragma once

// Files and registers as they are now, and not as the snapshot has them.

#include "suites/common/live_msrs.h"
#include "suites/perfmon/counter_set.h"

namespace pmuvet::perfmon {

inline std::string PmuFile(const Context& check, const std::string& name) {
  return fmt::format("/sys/bus/event_source/devices/{}/{}",
                     CorePmuName(check.system(), check.cpu().number), name);
}

inline std::uint64_t MsrNow(const Cpu& cpu, std::uint32_t address) {
  return LiveMsrs(cpu.number).Read(address);
}

// The counter that a running event is on. Skips where the kernel does not tell.
inline Counter CounterOf(const Context& check, const perf::Ring& page, std::size_t member = 0) {
  if (page.page().cap_user_rdpmc == 0) Skip("with RDPMC switched off, no page names its counter");
  return Counter::FromPage(page.page().index, member, check.cpu().number);
}

}  // namespace pmuvet::perfmon
