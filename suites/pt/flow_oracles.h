#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "fixtures/check/result.h"
#include "fixtures/check/tolerance.h"
#include "fixtures/perf/records.h"
#include "suites/pt/decode.h"

// Whether a trace holds what ran, and nothing else.
namespace pmuvet::pt {

std::string Name(Packet::Kind kind);
std::size_t Count(const Packets& packets, Packet::Kind kind);

// "script+0x1c" in the script workload, which stays the same from one build to the next.
std::string Place(std::uint64_t address);

// Says in each finding which of a check's traces it is about.
Findings About(const std::string& setting, Findings findings);

// Damage throws Fatal. An OVF throws Disturbed, and an opcode that libipt does not know skips the
// check, as `leeway` says.
struct Leeway {
  bool overflow = false;       // the oracle can live with lost packets
  bool newer_packets = false;  // the CPU may be newer than libipt
};
Packets Usable(PacketStream stream, Leeway leeway);

// Blocks if the driver kept the trace off because the CPU cannot trace while VMX is on.
void RequireNoVmxGap(const std::vector<perf::AuxChunk>& chunks);

// A new trace has data, opens with a PSB+, and is announced in full by its AUX records.
Findings JudgeFraming(perf::ByteView trace, const Packets& packets, const perf::Records& records);

// The branches inside the script workload.
Findings JudgeBranches(const std::vector<traced::Hop>& ran, const Flow& flow);

// The TIP packets that point into the script workload, traced without return compression. They are
// much cheaper to decode than the flow. The trace may hold a part of what ran: at least `least`.
enum class Part { kWhole, kStart, kEnd };
Findings JudgeTargets(std::span<const std::uint64_t> ran, const Packets& packets,
                      Part part = Part::kWhole, std::size_t least = 0);

// Each of `faults` exceptions at `at` is a FUP there, a TIP.PGD, and a TIP.PGE there again.
Findings JudgeExceptions(const Packets& packets, std::uint64_t at, std::size_t faults);

// With Event Trace, each of them also has its vector and its address.
Findings JudgeFaultEvents(const Packets& packets, std::uint64_t address, std::size_t faults);

// `passes` times round `targets`, with nothing missing but where an OVF says so.
Findings JudgeFlood(const Packets& packets, const std::vector<std::uint64_t>& targets,
                    std::size_t passes);

// Every address is in the traced half of the address space, which is entered `entries` times.
Findings JudgePrivilege(const Packets& packets, bool kernel, std::size_t entries,
                        const Errata& errata);

// No branch is reported from outside `range`.
Findings JudgeRange(const Packets& packets, CodeRange range, const Errata& errata);

// There is a TraceStop, and no branch follows until the kernel restarts the trace, as it does after
// a context switch. A snapshot has no `chunks` to tell when that was, and is not held to it.
Findings JudgeStop(const Packets& packets, const std::vector<perf::AuxChunk>* chunks);

Findings JudgeAbsent(const Packets& packets, const std::vector<Packet::Kind>& kinds);

struct Written {
  std::uint64_t payload = 0;
  unsigned bytes = 0;
  std::uint64_t ip = 0;  // 0 without fup_on_ptw

  bool operator==(const Written&) const = default;
};
Findings JudgePtwrites(const std::vector<Written>& written, const Packets& packets);

// A buffer that nobody drained ends in a TRUNCATED record, and is full then. With
// `one_region` a table, the interrupt can come early: pt_handle_status then pads the buffer to its
// end, and perf_aux_output_begin disables the event with no such record.
Findings JudgeTruncation(const std::vector<perf::AuxChunk>& chunks, std::size_t buffer_bytes,
                         bool one_region = false);

// Once its buffer is full, the event on `cpu` is disabled, so its enabled time stands still.
Findings JudgeDisabled(std::uint64_t later_ns_enabled, int cpu);

// No AUX record is much longer than the watermark.
Findings JudgeWakeups(const std::vector<perf::AuxChunk>& chunks, std::size_t watermark,
                      const Tolerance& span);

}  // namespace pmuvet::pt
