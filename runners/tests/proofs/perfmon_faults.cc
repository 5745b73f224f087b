#ifdef __x86_64__

#include <sys/time.h>
#include <ucontext.h>

#include <atomic>
#include <cerrno>
#include <csignal>

#include "fixtures/workloads/loops.h"
#include "runners/tests/proofs/kernel_fault.h"

namespace pmuvet::faults {
namespace {

// A rig takes minutes over 2^32 instructions. So a timer ends a very long plain loop early, and
// each count gains the instructions that the loop had still to run.
std::atomic<std::uint64_t> skipped_instructions;

void SkipToLastPass(int /*signal*/, siginfo_t* /*info*/, void* context) {
  constexpr greg_t kVeryLong = 1 << 28;
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  greg_t& passes_left = registers[REG_RDI];
  if (!PlainLoop().code.Contains(registers[REG_RIP]) || passes_left < kVeryLong) return;
  skipped_instructions = (passes_left - 1) * PlainLoop().instructions;
  passes_left = 1;
}

long ArmSkipOnEnable(Ioctl& call) {
  if (call.request == PERF_EVENT_IOC_ENABLE) {
    skipped_instructions = 0;
    struct sigaction action {};
    action.sa_sigaction = SkipToLastPass;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(SIGVTALRM, &action, nullptr);
    constexpr timeval kLongerThanOtherCounts{.tv_usec = 50'000};
    const itimerval timer{kLongerThanOtherCounts, kLongerThanOtherCounts};
    setitimer(ITIMER_VIRTUAL, &timer, nullptr);
  }
  return call.Real();
}

auto AddingSkipped(std::uint64_t kept_bits) {
  return [kept_bits](Read& call) {
    const long bytes = call.Real();
    for (std::size_t i = 0; bytes > 0 && i < call.members(); ++i) {
      call.count(i) = (call.count(i) + skipped_instructions) & kept_bits;
    }
    return bytes;
  };
}

const Faults kFaults = {
    {.name = "counts-wrap-at-32-bits", .ioctl = ArmSkipOnEnable, .read = AddingSkipped(UINT32_MAX)},
    // No fault, but the short cut alone: the check must pass with it.
    {.name = "counts-wrap-at-32-bits-control",
     .ioctl = ArmSkipOnEnable,
     .read = AddingSkipped(UINT64_MAX)},
    // As before 4a263bf331c5 ("perf/x86/intel: Don't extend the pseudo-encoding to GP counters").
    // The members become an event that no counter knows, which the kernel gives to general ones.
    {.name = "fixed-only-event-on-general-counters",
     .open =
         [](Open& call) {
           if (call.attr.config == 0x0100 && call.leader >= 0) call.attr.config = 0x01ff;
           return call.Real();
         }},
    {.name = "groups-hold-four-events",
     .open =
         [members = 0](Open& call) mutable {
           members = call.leader < 0 ? 1 : members + 1;
           return members > 4 ? -EINVAL : call.Real();
         }},
    // The upper half of the config names the PMU. Without it, an event goes to cpu_core.
    {.name = "hardware-events-ignore-their-pmu",
     .open =
         [](Open& call) {
           if (call.attr.type == PERF_TYPE_HARDWARE) call.attr.config &= PERF_HW_EVENT_MASK;
           return call.Real();
         }},
};

}  // namespace
}  // namespace pmuvet::faults

#endif
