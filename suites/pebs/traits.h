#pragma once

#include <cstdint>
#include <utility>

namespace pmuvet::pebs {

inline constexpr unsigned kArchitectural = 15;  // as a record format

// What follows from a core's record format, by the rules of the Linux driver.
struct Traits {
  bool architectural() const { return format == kArchitectural; }
  // A record holds only what some event asks for, and fixed counters can write one.
  bool adaptive() const { return architectural() || (format >= 4 && baseline); }
  // KVM gives its guests such records: no registers and no data address.
  bool basic_only() const { return format >= 4 && !adaptive(); }
  // Earlier formats copy the global status, which cannot tell close overflows apart.
  bool names_owner() const { return format >= 3; }
  bool has_eventing_ip() const { return format >= 2; }
  bool has_time() const { return format == 3 || adaptive(); }
  const char* kind() const {
    return architectural() ? "architectural" : adaptive() ? "adaptive" : "fixed";
  }

  // For an event that asks for no more than the IP, and maybe general registers.
  std::uint64_t RecordBytes(bool with_registers) const {
    if (architectural()) return with_registers ? 224 : 64;
    if (format >= 4) return with_registers ? 176 : 32;
    return format == 3 ? 200 : format == 2 ? 192 : 176;
  }

  // The least and the most of those records that a PMI of large PEBS delivers. The driver leaves
  // room for one more from each of the core's `counters`.
  std::pair<std::uint64_t, std::uint64_t> RecordsPerPmi(bool with_registers,
                                                        unsigned counters) const {
    constexpr std::uint64_t kBufferBytes = 65536, kArchitecturalThreshold = 61440;
    const std::uint64_t bytes = RecordBytes(with_registers), capacity = kBufferBytes / bytes;
    return {architectural() ? kArchitecturalThreshold / bytes : capacity - counters, capacity};
  }

  unsigned format = 0;
  bool baseline = false;
};

}  // namespace pmuvet::pebs
