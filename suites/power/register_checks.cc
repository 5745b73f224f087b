// Which registers a sample can hold, and whether they hold the truth.
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

#include "fixtures/measure/undisturbed.h"
#include "fixtures/support/text.h"
#include "suites/power/measure.h"
#include "suites/power/model.h"

namespace pmuvet::power {
namespace {

constexpr const char* kRegistersKey = "power.extended_registers";
constexpr const char* kSource = "Linux arch/powerpc/perf/perf_regs.c";
constexpr std::uint64_t kAnyPeriod = 1'000'000;

PMUVET_CHECK(.id = "power.regs.accepted_mask",
             .rule =
                 "A PMU event may sample the base registers and the model's extended ones; any "
                 "other bit of the mask is refused with EINVAL.",
             .source = kSource,
             .remedy =
                 "Update the kernel: its driver must set this model's extended register mask.",
             .kind = Kind::kLive) {
  const std::uint64_t mask = ExpectedRegisters(check);
  const perf::Attr event = AttrOf({kPmc5Instructions}).Sample(kAnyPeriod);
  for (const auto& [what, ask] : {std::pair{"regs.interrupt", &perf::Attr::InterruptRegisters},
                                  std::pair{"regs.user", &perf::Attr::UserRegisters}}) {
    const ErrorsByBit errors = TryEachRegister(event, ask);
    check.Record(what, Hex(AcceptedBits(errors)));
    Findings findings = JudgeRegisterErrors(what, ExpectedErrors(mask, 0), errors);
    const bool bits_right = findings.empty();
    check.Report(CitingKey(check, kRegistersKey, std::move(findings)));
    if (!bits_right) continue;
    for (const std::uint64_t whole :
         {std::uint64_t{0}, kBaseRegisters, mask, Bit(kRegisterCount) - 1, ~std::uint64_t{0}}) {
      const int expected = whole != 0 && (whole & ~mask) == 0 ? 0 : EINVAL;
      const int error = perf::OpenError((perf::Attr(event).*ask)(whole));
      check.Expect(error == expected, {what, ErrnoName(expected), ErrnoName(error), Layer::kKernel,
                                       "asking for the mask " + Hex(whole)});
    }
  }
}

PMUVET_CHECK(.id = "power.regs.software_event",
             .rule =
                 "A software event samples the base registers, and refuses the extended ones "
                 "with EOPNOTSUPP.",
             .source = "Linux kernel/events/core.c, perf_try_init_event",
             .remedy = "Update the kernel, or report it to the perf maintainers.",
             .kind = Kind::kLive, .after = {"power.regs.accepted_mask"}) {
  perf::Attr faults = perf::Attr::Software(PERF_COUNT_SW_PAGE_FAULTS).Sample(1);
  check.Report(JudgeRegisterErrors("regs.software",
                                   ExpectedErrors(ExpectedRegisters(check), EOPNOTSUPP),
                                   TryEachRegister(faults, &perf::Attr::InterruptRegisters)));

  const std::size_t size = perf::PageSize();
  void* page = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  const perf::Mapping owner(static_cast<std::uint8_t*>(page), {size});
  constexpr int kFaults = 8;
  const LoadLoop loop = SingleLoadLoop();
  const Samples samples =
      RequireUndisturbed(OpenRecorder({faults.InterruptRegisters(kBaseRegisters)}).Record([&] {
        for (int fault = 0; fault < kFaults; ++fault) {
          madvise(page, size, MADV_DONTNEED);
          loop.run(1, page);
        }
      })).records.samples;
  check.Report(JudgePageFaults(samples, loop, AddressOf(page), kFaults));
}

PMUVET_CHECK(.id = "power.regs.base_values",
             .rule =
                 "A sample holds the values that the interrupted loop had in its registers, "
                 "with SIER in dar and MMCRA in dsisr.",
             .source = kSource,
             .remedy = "Update the kernel: it puts registers in the wrong places of a sample.",
             .kind = Kind::kLive, .after = kAfterSampledRegisters) {
  const RegisterLoop loop = KnownRegisterLoop();
  const perf::Attr event = AttrOf({kPmc5Instructions}).InterruptRegisters(ExpectedRegisters(check));
  const Samples samples = Interrupting(SampleLoop(check, {event}, loop.run, 20).samples, loop.code);
  check.Record("samples", samples.size());
  check.Report(JudgeBaseRegisters(samples, loop));
}

PMUVET_CHECK(.id = "power.regs.pmc_values",
             .rule =
                 "In a sample, the PMC that the event code names has overflowed, and each "
                 "other PMC holds its own event's count.",
             .source = "Linux arch/powerpc/perf/core-book3s.c, __perf_event_interrupt",
             .remedy =
                 "If the PMCs are swapped or 0, update the kernel. If they run ahead, the "
                 "counters do not freeze on an overflow: report it to the vendor.",
             .kind = Kind::kLive, .needs = {SampledRegisterNeed(kPmc1)},
             .after = kAfterSampledRegisters) {
  CodedGroup group;
  for (const std::uint64_t code : kEachCounter) group.push_back({code});
  const CountedLoop loop = AdditionLoop();
  for (unsigned turn = 0; turn < kCounters; ++turn) {
    std::vector<unsigned> pmcs;
    for (const CodedEvent& event : group) pmcs.push_back(CodeLayout{}.pmc.Of(event.code));
    std::vector<perf::Attr> attrs = AttrsOf(group);
    attrs.front() = SamplingRegisters(attrs.front(), ExpectedRegisters(check));
    attrs.front().raw.sample_type |= PERF_SAMPLE_READ;
    // The driver zeroes a PMC whenever its task comes back to the CPU.
    const SampledRun run = SampleBurst(check, attrs, loop.run);
    check.Report(JudgePmcs(Interrupting(run.samples, loop.code), pmcs, run.period));
    std::rotate(group.begin(), group.begin() + 1, group.end());
  }
}

}  // namespace
}  // namespace pmuvet::power
