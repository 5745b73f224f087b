#pragma once

#include <functional>

#include "fixtures/check/result.h"
#include "fixtures/perf/records.h"
#include "suites/pt/decode.h"

// What a trace says of the code that ran.
namespace pmuvet::pt {

using Addresses = std::vector<std::uint64_t>;
using AuxChunks = std::vector<perf::AuxChunk>;

std::string Name(Packet::Kind kind);
std::string AtByte(std::uint64_t offset);
Finding Undecodable(const Damage& damage);
std::size_t CountOf(const Packets& packets, Packet::Kind kind);

// The TIP packets that point into the script workload, traced without return compression. They are
// much cheaper to decode than the flow.
Addresses TargetsIn(const Packets& packets);

// How often there is a FUP at `address`, a TIP.PGD, and a TIP.PGE there again.
std::size_t ExceptionsAt(const Packets& packets, std::uint64_t address);

// Follows the TIP packets round `targets`, up to the first that is out of turn with no OVF before.
struct Flood {
  std::size_t jumps = 0;
  std::size_t due = 0;  // this and `found` are the last one's place in its pass, from 1
  std::size_t found = 0;
  std::uint32_t offset = 0;
};
Flood FollowFlood(const Packets& packets, const Addresses& targets);

// The packets with an address that `belongs` refuses.
Packets StrayAddresses(const Packets& packets, const Errata& errata,
                       const std::function<bool(const Packet&)>& belongs);

// Those after the TraceStop, until the kernel restarts the trace, as it does after a context
// switch.
Packets BranchesAfterStop(const Packets& packets, const AuxChunks& chunks);

struct Ptwrite {
  std::uint64_t payload = 0;
  unsigned bytes = 0;
  std::uint64_t ip = 0;  // 0 without fup_on_ptw

  bool operator==(const Ptwrite&) const = default;
};
std::vector<Ptwrite> PtwritesIn(const Packets& packets, bool fup_on_ptw);

// Where the first TRUNCATED record ends. With `one_region` a table, the interrupt can come early:
// pt_handle_status then pads the buffer to its end, and perf_aux_output_begin disables the event
// with no such record.
std::optional<std::uint64_t> TruncatedAt(const AuxChunks& chunks, std::size_t buffer_bytes,
                                         bool one_region);

}  // namespace pmuvet::pt
