#pragma once
#include "fixtures/workloads/pipeline.h"
#include "suites/topdown/breakdown.h"
namespace pmuvet::topdown {
struct Workload : pipeline::Workload {
  void Run() const { loop(passes); }
};
inline Workload Multiplications() { return {pipeline::Multiplications()}; }
inline Workload WorkloadFor(Metric m) {
  return {pipeline::Of(m == kHeavyOperations ? pipeline::kExchanges
                                             : static_cast<pipeline::Kind>(m % 4))};
}
}  // namespace pmuvet::topdown
