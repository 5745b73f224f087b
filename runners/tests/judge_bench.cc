// `pmuvet judge` as users run it, reports included. The targets: the corpus's 153 dumps take under
// 1 s and 64 MB, and ten times as many take at most eleven times as long.

#include <benchmark/benchmark.h>

#include "expectations/loader/example.h"
#include "reports/results.h"
#include "runners/tests/test_dumps.h"
#include "runners/tests/test_program.h"

namespace pmuvet {
namespace {

constexpr int kDumps = 153;

// Without the corpus: as many dumps of a 32-CPU server.
std::vector<std::string> Dumps(const TempFolder& folder) {
  if (HaveCorpus()) return CorpusDumps("instlatx64");
  Snapshot machine = ExampleMachine(Library::Load(true, {}), "sapphire-rapids");
  machine.cpus.resize(32, machine.cpus.front());
  for (int number = 0; Cpu & cpu : machine.cpus) cpu.number = number++;
  return {kDumps, folder.Write("dump.txt", AsCpuidDump(machine))};
}

void JudgeDumps(benchmark::State& state) {
  const TempFolder folder;
  const std::vector<std::string> dumps = Dumps(folder);
  std::vector<std::string> arguments = {"judge", "--out", folder / "out"};
  for (int copy = 0; copy < state.range(0); ++copy) {
    arguments.insert(arguments.end(), dumps.begin(), dumps.end());
  }
  double cpu_seconds = 0;
  double peak_bytes = 0;
  while (state.KeepRunning()) {
    const Ran ran = Pmuvet(arguments);
    if (ran.status > kExitMismatch) return state.SkipWithError(ran.err.c_str());
    cpu_seconds += ran.cpu_seconds;
    peak_bytes = std::max(peak_bytes, ran.peak_bytes);
  }
  state.counters["dumps"] = static_cast<double>(dumps.size() * state.range(0));
  state.counters["cpu_s"] = {cpu_seconds, benchmark::Counter::kAvgIterations};
  state.counters["peak_bytes"] = peak_bytes;
  state.SetLabel(HaveCorpus() ? "real dumps" : "generated dumps");
}

BENCHMARK(JudgeDumps)->Arg(1)->Arg(10)->Iterations(3)->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace pmuvet
