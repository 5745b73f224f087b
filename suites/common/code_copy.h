#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include "fixtures/perf/own_file.h"
#include "fixtures/support/unique_fd.h"
#include "fixtures/workloads/labels.h"
#include "suites/common/suite.h"

namespace pmuvet {

// A second mapping, from pmuvet's own file, of a workload that refers to nothing outside itself.
class CodeCopy {
 public:
  explicit CodeCopy(CodeRange code)
      : code_(code),
        offset_(perf::OffsetInOwnFile(code.begin)),
        program_(open("/proc/self/exe", O_RDONLY | O_CLOEXEC)) {
    if (!program_) Block("pmuvet cannot read its own file: " + ErrnoName(errno));
  }

  // It stays at its first address.
  void Map(int protection = PROT_READ | PROT_EXEC) {
    const std::size_t bytes = within_page() + code_.end - code_.begin;
    void* pages = mmap(pages_.get(), bytes, protection, MAP_PRIVATE | (pages_ ? MAP_FIXED : 0),
                       program_.get(), static_cast<off_t>(offset_ - within_page()));
    if (pages == MAP_FAILED) Refused("a second mapping of the program", {errno, "mmap"});
    if (!pages_) pages_ = {static_cast<std::uint8_t*>(pages), perf::Unmap{bytes}};
  }

  // Where an address of the workload is in the copy.
  std::uint64_t Moved(std::uint64_t address) const {
    return AddressOf(pages_.get()) + within_page() + address - code_.begin;
  }
  void Run(std::uint64_t passes) const {
    reinterpret_cast<void (*)(std::uint64_t)>(pages_.get() + within_page())(passes);
  }

 private:
  std::uint64_t within_page() const { return offset_ % perf::PageSize(); }

  CodeRange code_;
  std::uint64_t offset_;
  UniqueFd program_;
  perf::Mapping pages_;
};

}  // namespace pmuvet
