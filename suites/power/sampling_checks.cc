// Overflow samples: how many there are, and what they say about the sampled instruction.
#include "fixtures/support/text.h"
#include "suites/common/needs.h"
#include "suites/power/measure.h"
#include "suites/power/model.h"

namespace pmuvet::power {
namespace {

constexpr const char* kHandler = "Linux arch/powerpc/perf/core-book3s.c, record_and_restart";
constexpr const char* kReader = "Linux arch/powerpc/perf/core-book3s.c, perf_read_regs";
constexpr const char* kRemedy =
    "Update the firmware and the kernel. If it stays, report it to the vendor.";
constexpr const char* kOnePerPeriod = "power.sampling.one_per_period";
constexpr const char* kSlack = "power.sampling.missed_samples";

perf::Attr Asking(std::uint64_t code, std::uint64_t fields) {
  return AttrOf({code}).Sample(0, fields);
}

PMUVET_CHECK(.id = kOnePerPeriod,
             .rule = "Each of the six counters gives one sample for each period that it counts.",
             .source = kHandler, .remedy = kRemedy, .kind = Kind::kLive) {
  for (const std::uint64_t code : kEachCounter) {
    // Without an IP to find, the driver has no reason to drop a sample.
    const SampledRun run =
        SampleLoop(check, {Asking(code, PERF_SAMPLE_TID)}, AdditionLoop().run, 40);
    const std::string what = fmt::format("samples.pmc{}", CodeLayout{}.pmc.Of(code));
    check.Record(what, fmt::format("{} for {} events at a period of {}", run.samples.size(),
                                   run.count, run.period));
    check.Report(JudgeSampleCount(what, run.samples.size(), run.count, run.period,
                                  check.tolerance(kSlack), Layer::kSilicon));
  }
}

PMUVET_CHECK(.id = "power.sampling.ip_in_loop",
             .rule = "The IP of a sample lies in the loop that was running.", .source = kReader,
             .remedy = kRemedy, .kind = Kind::kLive, .after = {kOnePerPeriod}) {
  const CountedLoop loop = AdditionLoop();
  const SampledRun run =
      SampleLoop(check, {Asking(kPmc5Instructions, PERF_SAMPLE_IP)}, loop.run, 200);
  check.Record("samples", run.samples.size());
  check.Report(JudgeIpsInside(run.samples, loop.code, check.tolerance("power.sampling.strays")));
}

PMUVET_CHECK(.id = "power.sampling.data_source_unmarked",
             .rule =
                 "An unmarked event that asks for the data source still gives a sample for "
                 "each period.",
             .source = kHandler,
             .remedy =
                 "Update the kernel. Until then, ask for the data source (perf record -d) "
                 "only with marked events.",
             .kind = Kind::kLive, .after = {kOnePerPeriod}) {
  const SampledRun run =
      SampleLoop(check, {Asking(kPmc5Instructions, PERF_SAMPLE_DATA_SRC)}, AdditionLoop().run, 20);
  check.Record("samples", run.samples.size());
  check.Report(JudgeSampleCount("samples.with_data_source", run.samples.size(), run.count,
                                run.period, check.tolerance(kSlack), Layer::kKernel));
}

PMUVET_CHECK(.id = "power.exclusion.user_samples",
             .rule = "A user-only event gives no sample with a kernel IP.", .source = kHandler,
             .remedy = "Kernel addresses reach unprivileged users: update the kernel.",
             .kind = Kind::kLive, .after = {kOnePerPeriod}) {
  const SampledRun run = SampleLoop(check, {Asking(kPmc5Instructions, PERF_SAMPLE_IP)},
                                    AdditionAndSyscallLoop().run, 200);
  check.Record("samples", run.samples.size());
  check.Report(JudgeNoKernelIps(run.samples, check.tolerance("power.exclusion.kernel_ips")));
}

PMUVET_CHECK(.id = "power.sampling.cpu_mode",
             .rule = "A sample is labelled user at a user address, and kernel at a kernel address.",
             .source = "Linux arch/powerpc/perf/core-book3s.c, perf_get_misc_flags",
             .remedy = "Update the kernel: it has to correct the privilege bits of POWER10's SIER.",
             .kind = Kind::kLive, .needs = {needs::KernelCounting()}, .after = {kOnePerPeriod}) {
  // Where system calls are slow, their loop alone leaves too few samples in user mode.
  const Loop both = [](std::uint64_t passes) {
    AdditionLoop().run(passes);
    AdditionAndSyscallLoop().run(passes);
  };
  const SampledRun run =
      SampleLoop(check, {Asking(kPmc5Instructions, PERF_SAMPLE_IP).UserAndKernel()}, both, 400);
  check.Record("samples", run.samples.size());
  check.Report(JudgeCpuModes(run.samples, {AdditionLoop().code, AdditionAndSyscallLoop().code},
                             check.tolerance("power.sampling.mislabelled"),
                             check.tolerance("power.sampling.mislabelled_in_kernel")));
}

PMUVET_CHECK(.id = "power.sampling.siar_and_sier",
             .rule = "When a loop in user mode is sampled, SIAR points into it and SIER says user.",
             .source = kReader, .remedy = kRemedy, .kind = Kind::kLive,
             .after = kAfterSampledRegisters) {
  const CountedLoop loop = AdditionLoop();
  const perf::Attr attr = SamplingRegisters(AttrOf({kPmc5Instructions}), ExpectedRegisters(check));
  const Samples samples = Interrupting(SampleLoop(check, {attr}, loop.run, 200).samples, loop.code);
  check.Record("samples", samples.size());
  check.Record("first_sier", Hex(Sampled(samples.front(), kSier)));
  check.Report(
      JudgeSampledInstruction(samples, loop.code, check.tolerance("power.sampling.strays")));
}

PMUVET_CHECK(.id = "power.sampling.marked_load",
             .rule =
                 "The sample of a marked load has the load in SIAR, its address in SDAR and "
                 "its kind in SIER.",
             .source = "Linux arch/powerpc/perf/core-book3s.c, perf_get_data_addr",
             .remedy = kRemedy, .kind = Kind::kLive, .after = kAfterSampledRegisters) {
  // POWER8 has only mem_access, which marks in the load/store facility to follow cache reloads,
  // and this load never misses. So there it is marked at random among all loads and stores.
  constexpr std::uint64_t kAnyLoadOrStore = 4;
  const BitField mode = CodeLayout{}.sample_mode;
  const Expected* loads = check.Find("power.events.mem_loads");
  const std::uint64_t code =
      loads != nullptr ? loads->number()
                       : (check.expected("power.events.mem_access").number() & ~mode.mask()) |
                             mode.Holding(kAnyLoadOrStore);
  const LoadLoop loop = SingleLoadLoop();
  const std::uint64_t word = 0;
  const perf::Attr attr =
      SamplingRegisters(Asking(code, PERF_SAMPLE_IP | PERF_SAMPLE_ADDR), ExpectedRegisters(check));
  const SampledRun run = SampleLoop(
      check, {attr}, [&](std::uint64_t passes) { loop.run(passes, &word); }, 100);
  check.Record("samples", run.samples.size());
  check.Report(JudgeMarkedLoads(Interrupting(run.samples, loop.code), loop, AddressOf(&word),
                                check.tolerance("power.sampling.strays")));
}

}  // namespace
}  // namespace pmuvet::power
