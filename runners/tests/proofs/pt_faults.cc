#include <sys/mman.h>

#include <cerrno>

#include "runners/tests/proofs/kernel_fault.h"

namespace pmuvet::faults {
namespace {

// The core PMU has a fixed number, and intel_pt one that it was given at boot.
bool IsTracing() {
  constexpr int kDescriptors = 256;
  for (int fd = 0; fd < kDescriptors; ++fd) {
    if (AttrOf(fd) != nullptr && AttrOf(fd)->type >= PERF_TYPE_MAX) return true;
  }
  return false;
}

const Faults kFaults = {
    // As when intel_pmu_init forgets lbr_pt_coexist for a model.
    {.name = "trace-excludes-branch-stacks",
     .open =
         [](Open& call) {
           return call.attr.branch_sample_type != 0 && IsTracing() ? -EBUSY : call.Real();
         }},
    {.name = "accepts-any-aux-buffer",
     .map =
         [](Map& call) {
           const long address = call.Real();
           if (call.offset == 0 || (address != -EINVAL && address != -EPERM)) return address;
           return reinterpret_cast<long>(
               mmap(nullptr, call.length, call.protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
         }},
    // As before 5b590160d2cf ("perf/x86/intel/pt: Fix buffer full but size is 0 case").
    {.name = "full-buffer-reported-empty",
     .records =
         [](perf::Records& records) {
           for (perf::AuxChunk& chunk : records.aux) {
             if (chunk.offset == 0 && (chunk.flags & PERF_AUX_FLAG_TRUNCATED) != 0) chunk.size = 0;
           }
         }},
    // As with no pt_event_addr_filters_validate.
    {.name = "accepts-unsupported-filters",
     .ioctl =
         [](Ioctl& call) {
           const long result = call.Real();
           return call.request == PERF_EVENT_IOC_SET_FILTER && result == -EOPNOTSUPP ? 0 : result;
         }},
};

}  // namespace
}  // namespace pmuvet::faults
