#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "fixtures/support/unique_fd.h"
#include "suites/common/suite.h"

namespace pmuvet {

// Registers as they are now, and not as the snapshot has them. For a check that has needs::Msrs().
class LiveMsrs {
 public:
  explicit LiveMsrs(int cpu)
      : path_(fmt::format("/dev/cpu/{}/msr", cpu)),
        device_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (!device_) Block(fmt::format("cannot open {}: {}", path_, ErrnoName(errno)));
  }

  // Nothing if the CPU lacks it.
  std::optional<std::uint64_t> TryRead(std::uint32_t address) const {
    std::uint64_t value = 0;
    if (pread(device_.get(), &value, sizeof value, address) != sizeof value) return std::nullopt;
    return value;
  }
  std::uint64_t Read(std::uint32_t address) const {
    if (const std::optional<std::uint64_t> value = TryRead(address)) return *value;
    Block(fmt::format("cannot read MSR {:#x} from {}: {}", address, path_, ErrnoName(errno)));
  }

 private:
  std::string path_;
  UniqueFd device_;
};

}  // namespace pmuvet
