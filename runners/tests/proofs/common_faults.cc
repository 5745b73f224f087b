#include <cerrno>

#include "runners/tests/proofs/kernel_fault.h"

namespace pmuvet::faults {
namespace {

auto Accepting(int error) {
  return [error](Open& call) {
    const long fd = call.Real();
    return fd == -error ? call.Pretend() : fd;
  };
}

const Faults kFaults = {
    {.name = "accepts-invalid-events", .open = Accepting(EINVAL)},
    {.name = "accepts-unsupported-events", .open = Accepting(EOPNOTSUPP)},
    {.name = "accepts-events-without-privilege", .open = Accepting(EACCES)},
    {.name = "accepts-events-while-busy", .open = Accepting(EBUSY)},
};

}  // namespace
}  // namespace pmuvet::faults
