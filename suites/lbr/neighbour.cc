#include "suites/lbr/neighbour.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <new>
#include <system_error>

#include "fixtures/perf/event.h"
#include "fixtures/workloads/branches.h"

namespace pmuvet::lbr {
namespace {

using Rounds = std::atomic<std::uint64_t>;

constexpr useconds_t kNap = 1000;
constexpr int kMostNapsToStart = 5000;

std::shared_ptr<Rounds> MapSharedRounds() {
  void* shared =
      mmap(nullptr, sizeof(Rounds), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  return {new (shared) Rounds(0), [](Rounds* rounds) { munmap(rounds, sizeof(Rounds)); }};
}

int RunUntilKilled(const perf::Attr& attr, Rounds& rounds) {
  try {
    const perf::Event event = perf::Event::Open(attr).value();
    event.Enable();
    for (;;) {
      branches::All().near.run(64);
      ++rounds;
      usleep(kNap);
    }
  } catch (const std::exception&) {
    return 1;  // the parent sees no rounds
  }
}

}  // namespace

Neighbour::Neighbour(const perf::Attr& event)
    : rounds_(MapSharedRounds()),
      process_(Process::kParentsGroup, [&](int) { return RunUntilKilled(event, *rounds_); }) {
  for (int nap = 0; nap < kMostNapsToStart && rounds() == 0; ++nap) usleep(kNap);
}

}  // namespace pmuvet::lbr
