// Faults in counts, times and the user page, for fixtures/rig/tests/assertions.yaml.

#include <sys/mman.h>

#include <cerrno>
#include <utility>

#include "fixtures/workloads/loops.h"
#include "runners/tests/proofs/kernel_fault.h"

namespace pmuvet::faults {
namespace {

// RDPMC's operands, plus one.
constexpr std::uint32_t kSlotsIndex = 0x4000'0004, kMetricsIndex = 0x2000'0001;

std::uint64_t& TimeEnabled(const Read& call) { return call.words[1]; }
std::uint64_t& TimeRunning(const Read& call) { return call.words[2]; }

template <typename Edit>
auto AfterRead(Edit edit) {
  return [edit](Read& call) mutable {
    const long bytes = call.Real();
    if (bytes > 0) edit(call);
    return bytes;
  };
}

// `edit` is also given the attributes of the group's leader.
auto OnEachCount(void (*edit)(const perf_event_attr&, std::uint64_t&)) {
  return AfterRead([edit](Read& call) {
    for (std::size_t i = 0; i < call.members(); ++i) edit(call.attr, call.count(i));
  });
}

auto OnPreciseCount(std::uint64_t (*edit)(std::uint64_t count, std::uint64_t period)) {
  return AfterRead([edit](Read& call) {
    if (call.attr.precise_ip != 0) call.count() = edit(call.count(), call.attr.sample_period);
  });
}

auto ShiftingOffset(std::int64_t passes) {
  return [passes](perf::UserPage& page) {
    page.offset += passes * static_cast<std::int64_t>(PlainLoop().instructions);
  };
}

auto ReplacingIndex(std::uint32_t right, std::uint32_t wrong) {
  return [=](perf::UserPage& page) {
    if (page.index == right) page.index = wrong;
  };
}

bool was_just_read = false;

const Faults kFaults = {
    // Sapphire Rapids has eight general counters.
    {.name = "fixed-counters-unused",
     .open =
         [members = 0](Open& call) mutable {
           members = call.leader < 0 ? 1 : members + 1;
           return members > 8 ? -EINVAL : call.Real();
         }},
    {.name = "hybrid-events-open-anywhere",
     .open =
         [](Open& call) {
           const long fd = call.Real();
           const perf_event_attr* leader = AttrOf(call.leader);
           const bool mixed = leader != nullptr && leader->config != call.attr.config;
           return fd == -ENOENT || (fd == -EINVAL && mixed) ? call.Pretend() : fd;
         }},

    {.name = "reset-leaves-a-count",
     .read = OnEachCount([](auto&, auto& count) { count += 1 << 24; })},
    {.name = "counts-are-scaled-down",
     .read = OnEachCount([](auto&, auto& count) { count = count * 11 / 20; })},
    {.name = "members-start-late", .read = AfterRead([](Read& call) {
                                     for (std::size_t i = 1; i < call.members(); ++i)
                                       call.count(i) -= call.count(i) / 3;
                                   })},
    {.name = "kernel-only-counts-nothing", .read = OnEachCount([](auto& attr, auto& count) {
                                             if (attr.exclude_user) count = 0;
                                           })},
    // The user-mode part is taken off a count that never held it.
    {.name = "kernel-only-counts-run-backwards",
     .open =
         [](Open& call) {
           if (call.attr.exclude_user) call.attr.exclude_kernel = 1;
           call.attr.exclude_user = 0;
           return call.Real();
         },
     .read = OnEachCount([](auto& attr, auto& count) {
       if (attr.exclude_user) count = (std::uint64_t{1} << 40) - count;
     })},
    {.name = "sampled-events-count-nothing", .read = OnEachCount([](auto& attr, auto& count) {
                                               if (attr.sample_period != 0) count = 0;
                                             })},

    {.name = "precise-count-forgets-reloads",
     .read = OnPreciseCount([](auto count, auto period) { return count % period; })},
    {.name = "precise-count-is-whole-periods",
     .read = OnPreciseCount([](auto count, auto period) { return count - count % period; })},
    {.name = "precise-count-loses-a-quarter",
     .read = OnPreciseCount([](auto count, auto /*period*/) { return count - count / 4; })},

    {.name = "waiting-counts-as-running",
     .read = AfterRead([](Read& call) { TimeRunning(call) = TimeEnabled(call); })},
    // Of two competing groups, which are read in turn.
    {.name = "first-group-gets-all-the-time",
     .read = AfterRead([first = false](Read& call) mutable {
       if (call.attr.pinned || call.members() == 1) return;
       first = !first;
       TimeRunning(call) = first ? TimeEnabled(call) : 0;
     })},
    {.name = "rotation-skips-an-event", .read = AfterRead([skipped = false](Read& call) mutable {
                                          if (TimeRunning(call) == TimeEnabled(call) ||
                                              std::exchange(skipped, true))
                                            return;
                                          call.count() = TimeRunning(call) = 0;
                                        })},
    // A member is in the error state, although its leader is open.
    {.name = "members-cannot-be-read",
     .read = [](Read& call) { return call.attr.disabled ? call.Real() : 0; }},

    {.name = "user-page-has-a-narrow-width",
     .map =
         [](Map& call) {
           const long address = call.Real();
           if (address > 0 && call.offset == 0 && (call.protection & PROT_WRITE) != 0)
             reinterpret_cast<perf_event_mmap_page*>(address)->pmc_width = 32;
           return address;
         }},
    {.name = "user-page-denies-rdpmc",
     .user_page = [](perf::UserPage& page) { page.can_rdpmc = false; }},
    {.name = "user-page-has-no-index",
     .user_page =
         [](perf::UserPage& page) {
           page.index = 0;
           page.counter.reset();
         }},
    // By half of the loop that lies between RDPMC and each read(), so that the count is still
    // between those two.
    {.name = "user-page-offset-lags", .user_page = ShiftingOffset(-1000)},
    {.name = "user-page-offset-leads", .user_page = ShiftingOffset(1000)},
    {.name = "slots-index-is-of-a-general-counter", .user_page = ReplacingIndex(kSlotsIndex, 4)},
    {.name = "metric-index-is-of-slots", .user_page = ReplacingIndex(kMetricsIndex, kSlotsIndex)},
    {.name = "slots-stay-stopped-after-read",
     .user_page =
         [](perf::UserPage& page) {
           if (page.index == kSlotsIndex) page.counter = 0;
         }},
    {.name = "slots-are-cleared-late",
     .read = AfterRead([](Read& /*call*/) { was_just_read = true; }),
     .user_page =
         [before = std::optional<std::uint64_t>()](perf::UserPage& page) mutable {
           if (page.index != kSlotsIndex) return;
           const std::optional<std::uint64_t> stale = std::exchange(before, page.counter);
           if (std::exchange(was_just_read, false)) page.counter = stale;
         }},
};

}  // namespace
}  // namespace pmuvet::faults
