// Packets that come by the clock, or by the length of the trace.
#include <algorithm>
#include <bit>

#include "fixtures/measure/open.h"
#include "fixtures/workloads/loops.h"
#include "suites/common/invariants.h"
#include "suites/common/needs.h"
#include "suites/pt/flow_oracles.h"
#include "suites/pt/time_oracles.h"
#include "suites/pt/tracer.h"

namespace pmuvet::pt {
namespace {

constexpr const char* kTimeSource = "Intel SDM vol. 3C, tracking time";

// A few PSBs, then a sleep, and a few more.
Packets TraceAroundSleep(Context& check, std::uint64_t config) {
  const perf::Bytes script = MakeScript(400);
  return Capture(check, {.config = config | kNoRetComp},
                 [&] {
                   Run(script);
                   LeaveCpu(std::chrono::milliseconds(1));
                   Run(script);
                 })
      .packets;
}

PMUVET_CHECK(.id = "pt.time.tsc",
             .rule = "Every PSB+ has a TSC packet, and those run forward on the clock of RDTSC.",
             .source = kTimeSource, .remedy = kTraceRemedy, .kind = Kind::kLive,
             .needs = {needs::Pt()}, .after = {"pt.flow.exact"},
             .caught = {RigFault("pt-tsc-offset")}) {
  const std::uint64_t before = traced::Code().read_tsc();
  const Packets packets = TraceAroundSleep(check, kTsc);
  check.Report(JudgeTsc(packets, before, traced::Code().read_tsc()));
}

double TscPerCrystal(const Context& check) {
  const std::uint64_t tsc = ValueOf(check.cpu(), "cpu.tsc_numerator"_field);
  const std::uint64_t crystal = ValueOf(check.cpu(), "cpu.tsc_denominator"_field);
  if (tsc == 0 || crystal == 0) Skip("CPUID leaf 0x15 does not give the crystal's ratio");
  return static_cast<double>(tsc) / static_cast<double>(crystal);
}

PMUVET_CHECK(.id = "pt.time.crystal",
             .rule = "The crystal count in TMA packets keeps to the TSC as CPUID leaf 0x15 says.",
             .source = kTimeSource, .remedy = kTraceRemedy, .kind = Kind::kLive,
             .needs = {needs::Pt(), Offered("mtc")},
             .after = {"pt.time.tsc", "pt.mtc.has_clock", "pt.config.periods"},
             .caught = {RigFault("pt-crystal-fast")}) {
  if (CorruptsTma(check)) Skip("by erratum SKZ84, a guest of this CPU gets corrupt TMA packets");
  const double ratio = TscPerCrystal(check);
  const Packets packets =
      TraceAroundSleep(check, kTsc | kMtc | kMtcPeriod.Set(Nearest(OfferOf(check).mtc_periods, 9)));
  check.Record("worst_ticks", CrystalError(packets, ratio).value_or(0));
  check.Report(JudgeCrystal(packets, ratio, check.tolerance("pt.crystal_error")));
}

// A period that passed while the thread was away is not counted.
void WatchPeriodsEnd(std::size_t periods, std::uint64_t tsc_per_period) {
  const auto read_tsc = traced::Code().read_tsc;
  for (std::size_t seen = 0; seen < periods; ++seen) {
    const std::uint64_t start = read_tsc();
    while (read_tsc() - start < tsc_per_period) {
    }
  }
}

PMUVET_CHECK(.id = "pt.mtc.periods",
             .rule = "Each advertised MTC period gives one MTC a period, counting up by one.",
             .source = "Intel SDM vol. 3C, mini time counter packet", .remedy = kTraceRemedy,
             .kind = Kind::kLive, .needs = {needs::Pt(), Offered("mtc")},
             .after = {"pt.time.crystal", "pt.packets.branches_off"},
             .caught = {RigFault("pt-mtc-period-silent")}) {
  const double ratio = TscPerCrystal(check);
  const std::uint64_t config = kPt | kMtc | (CorruptsTma(check) ? 0 : kTsc);
  for (const unsigned period : ValuesIn(OfferOf(check).mtc_periods)) {
    const auto ticks = static_cast<std::uint64_t>(ratio * (1U << period));
    MtcRun run{.period = period, .least = period <= 9 ? 200U : 40U};
    const std::uint64_t before = traced::Code().read_tsc();
    const Trace trace =
        Capture(check, {.config = config | kMtcPeriod.Set(period), .bytes = 512 * 1024},
                [&] { WatchPeriodsEnd(run.least + 1, ticks + 1); });
    run.most = (traced::Code().read_tsc() - before) / ticks + 1;
    const std::string setting = fmt::format("mtc_period={}", period);
    check.Record(setting, Count(trace.packets, Packet::kMtc));
    check.Report(About(setting, JudgeMtc(trace.packets, run, check.tolerance("pt.mtc_dropped"))));
  }
}

PMUVET_CHECK(.id = "pt.cyc.total",
             .rule = "The CYC packets of a workload add up to what the cycle counter counts.",
             .source = "Intel SDM vol. 3C, cycle-accurate mode", .remedy = kTraceRemedy,
             .kind = Kind::kLive, .needs = {needs::Pt(), Offered("psb_cyc")},
             .after = {"pt.flow.exact", "pt.config.periods", "perfmon.count.instructions",
                       "perfmon.cycles.ratios"},
             .caught = {RigFault("pt-cycles-halved")}) {
  const perf::Bytes script = MakeScript(2000);
  const unsigned threshold = Nearest(OfferOf(check).cycle_thresholds, 4);
  const Trace trace = Capture(check,
                              {.config = kCyc | kCycThresh.Set(threshold),
                               .members = {HardwareEvent(check, PERF_COUNT_HW_CPU_CYCLES)}},
                              script);
  const std::uint64_t counted = trace.recording.reading.count(1);
  check.Record("counted", counted);
  check.Record("traced", TracedCycles(trace.packets));
  check.Report(JudgeCycles(trace.packets, counted, check.tolerance("pt.cycle_error")));
}

Findings TryLateCycles(Context& check, unsigned threshold) {
  // No Intel core multiplies in under 3 cycles. The other two instructions close the loop.
  const CountedLoop loop = MultiplyLoop();
  const std::uint64_t cycles_per_pass = 3 * (loop.instructions - 2);
  // Dozens of the longest TNT packets, and at least 16 thresholds.
  const std::uint64_t passes = std::max<std::uint64_t>(2000, (8U << threshold) / cycles_per_pass);
  const Trace trace =
      Capture(check, {.config = kCyc | kCycThresh.Set(threshold)}, [&] { loop.run(passes); });
  return JudgeLateCycles(trace.packets, threshold, cycles_per_pass,
                         check.tolerance("pt.late_cycles"));
}

PMUVET_CHECK(
        .id = "pt.cyc.thresholds",
        .rule =
            "With each advertised cycle threshold, CYC packets come no sooner, and not much later.",
        .source = "Intel SDM vol. 3C, cycle thresholds", .remedy = kTraceRemedy,
        .kind = Kind::kLive, .needs = {needs::Pt(), Offered("psb_cyc")},
        .after = {"pt.flow.exact", "pt.config.periods", "pt.cyc.total"},
        .caught = {RigFault("pt-cyc-threshold-ignored")}) {
  // The driver offers the thresholds of whichever CPU started it. Early Alder Lake's E-cores have
  // more than its P-cores, where writing one of those faults.
  const std::uint64_t own = ValueOf(check.cpu(), "pt.cycle_thresholds"_field);
  for (const unsigned threshold : ValuesIn(OfferOf(check).cycle_thresholds & own)) {
    // A jump a cycle or so, each a chance for a CYC, and for at least a few thresholds.
    const std::uint64_t passes = std::max(100U, (1U << threshold) / 4);
    const Tracing tracing{.config = kCyc | kCycThresh.Set(threshold),
                          .bytes = (passes > 1024 ? 512U : 128U) * 1024,
                          .may_overflow = true};
    const Trace trace = Capture(check, tracing, [&] { traced::Code().flood(passes); });
    Findings findings =
        JudgeCycleThreshold(trace.packets, threshold, check.tolerance("pt.early_cycles"));
    if (!findings.empty() && Count(trace.packets, Packet::kCyc) != 0 &&
        (check.expected("pt.idle_thresholds").number() >> threshold & 1) != 0) {
      check.Record(fmt::format("cyc_thresh={}", threshold), "acts as no threshold");
      continue;
    }
    if (findings.empty()) findings = TryLateCycles(check, threshold);
    check.Report(About(fmt::format("cyc_thresh={}", threshold), findings));
  }
}

std::size_t MeanPsbGap(Context& check, unsigned period, std::size_t bytes) {
  const perf::Bytes script = MakeScript(bytes / kBytesPerStep);
  const Tracing tracing{.config = kNoRetComp | kPsbPeriod.Set(period),
                        .bytes = std::max<std::size_t>(std::bit_ceil(2 * bytes), 64 * 1024)};
  return check.Retry([&] {
    return PsbGap(Believed(OpenTrace(check, tracing).Record([&] { Run(script); })).trace);
  });
}

PMUVET_CHECK(.id = "pt.psb.periods",
             .rule = "Each advertised PSB period puts about 2^(period + 11) bytes between PSBs.",
             .source = "Intel SDM vol. 3C, PSBFreq in IA32_RTIT_CTL", .remedy = kTraceRemedy,
             .kind = Kind::kLive, .needs = {needs::Pt(), Offered("psb_cyc")},
             .after = {"pt.flow.exact", "pt.config.periods"},
             .caught = {RigFault("pt-psb-period-ignored")}) {
  // No part so far goes past 5, and a longer one needs more locked memory than users get.
  constexpr unsigned kLongestTried = 7;
  for (const unsigned period : ValuesIn(OfferOf(check).psb_periods)) {
    const std::string setting = fmt::format("psb_period={}", period);
    if (period > kLongestTried) {
      check.Record(setting, "not tried");
      continue;
    }
    // Short periods get many gaps, as one PSB can be late by a good part of such a period.
    std::size_t gap =
        MeanPsbGap(check, period, std::max<std::size_t>(PsbBytes(period) * 5 / 2, 16 * 1024));
    if (gap == 0) gap = MeanPsbGap(check, period, PsbBytes(period) * 7);
    check.Record(setting, gap);
    check.Report(About(setting, JudgePsbGap(gap, period, check.tolerance("pt.psb_gap_error"),
                                            check.tolerance("pt.psb_lateness"))));
  }
}

}  // namespace
}  // namespace pmuvet::pt
