// pmuvet-bench: what reading, sampling and tracing cost on this machine. See docs/cost.md.

#include <benchmark/benchmark.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdio>
#include <functional>

#include "fixtures/machine/identity.h"
#include "fixtures/support/cpus.h"
#include "runners/bench/benchmarks.h"
#include "runners/bench/pmu.h"

namespace pmuvet::cost {
namespace {

constexpr int kBadUsage = 2;
constexpr int kIncomplete = 3;

using Body = std::function<void(benchmark::State&)>;

std::vector<std::pair<const char*, Body>> Benchmarks() {
  const auto sample = [](Sampler sampler, bool branch_records) {
    return [=](benchmark::State& state) { SampleLoop(state, sampler, branch_records); };
  };
  return {{"read/software", ReadSoftwareEvent},
          {"read/counter", ReadCounter},
          {"read/rdpmc", ReadCounterWithRdpmc},
          {"read/topdown_group", ReadTopdownGroup},
          {"sample/software", sample(Sampler::kTimer, false)},
          {"sample/interrupt", sample(Sampler::kInterrupt, false)},
          {"sample/interrupt_branches", sample(Sampler::kInterrupt, true)},
          {"sample/pebs_single", sample(Sampler::kSingleRecordPebs, false)},
          {"sample/pebs_single_branches", sample(Sampler::kSingleRecordPebs, true)},
          {"sample/pebs_multi", sample(Sampler::kMultiRecordPebs, false)},
          {"sample/pebs_multi_branches", sample(Sampler::kMultiRecordPebs, true)},
          {"trace/pt", TraceLoop}};
}

void PrintHelp() {
  std::puts(
      "Measures what reading, sampling and tracing cost on this machine.\n"
      "--emulated labels the results as from emulated hardware. The rest is Google Benchmark's:\n");
  benchmark::PrintDefaultHelp();
}

void DescribeMachine(bool emulated) {
  utsname system{};
  uname(&system);
  const std::string pmu = CorePmuName(ThisSystem(), sched_getcpu());
  benchmark::AddCustomContext("pmuvet_version", PMUVET_VERSION);
  benchmark::AddCustomContext("kernel", system.release);
  benchmark::AddCustomContext("cpu", std::to_string(sched_getcpu()));
  benchmark::AddCustomContext("pmu", pmu.empty() ? "none" : pmu);
  benchmark::AddCustomContext("emulated", emulated ? "true" : "false");
}

// A check that is refused an event fails. A benchmark is skipped, if the errno says "no such
// thing".
void MeasureIfPresent(const Body& body, benchmark::State& state) try {
  body(state);
} catch (const Fatal& fatal) {
  const Finding& refusal = fatal.finding();
  for (const char* error : {"ENOENT", "ENODEV", "ENOSYS", "EOPNOTSUPP"}) {
    if (refusal.observed != error) continue;
    throw Missing(fmt::format("{} (the kernel gave {})", refusal.fields.at("request"), error));
  }
  throw std::runtime_error(refusal.what + " gave " + refusal.observed);
}

int Main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv, PrintHelp);
  char** const end = std::remove(argv + 1, argv + argc, std::string_view("--emulated"));
  if (benchmark::ReportUnrecognizedArguments(static_cast<int>(end - argv), argv)) return kBadUsage;
  const ScopedPin pin(AffinityCpus().at(0));
  DescribeMachine(end != argv + argc);

  int status = 0;
  for (const auto& [name, measure] : Benchmarks()) {
    benchmark::RegisterBenchmark(name, [&status, body = measure](benchmark::State& state) {
      try {
        MeasureIfPresent(body, state);
      } catch (const Missing& feature) {
        state.SkipWithMessage(std::string("missing: ") + feature.what());
      } catch (const std::exception& error) {
        state.SkipWithError(error.what());
        status = kIncomplete;
      }
    });
  }
  if (benchmark::RunSpecifiedBenchmarks() == 0) return kBadUsage;
  benchmark::Shutdown();
  return status;
}

}  // namespace
}  // namespace pmuvet::cost

int main(int argc, char** argv) { return pmuvet::cost::Main(argc, argv); }
