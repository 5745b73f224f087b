#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <optional>
#include <string>

#include "fixtures/check/test_judge.h"
#include "fixtures/machine/identity.h"
#include "suites/common/test_snapshot.h"

namespace pmuvet {

// A machine in which a test of the static checks plants a fault. The rigs run the same checks on
// real kernels.
class TestMachine : public TestSnapshot {
 public:
  explicit TestMachine(const std::string& model) : TestSnapshot(model) {}

  Result Judge(const std::string& id) const {
    const Match match = Builtin().MatchMachine(snapshot);
    const bool guest = Identify(snapshot.cpus.front()).hypervisor;
    return JudgeOne(id, {snapshot, match, profile.value_or(guest ? Profile::kGuest : Profile{}),
                         host ? &*host : nullptr});
  }

  void ExpectOutcome(const std::string& id, Outcome outcome) const {
    const Result result = Judge(id);
    EXPECT_EQ(Name(result.outcome), Name(outcome)) << id << ": " << result.reason;
  }

  // The check passes here, and on a copy that `plant` has changed has one finding, about `what`.
  Finding ExpectCatches(const std::string& id, const std::string& what, Layer layer,
                        const std::function<void(TestMachine&)>& plant) const {
    ExpectOutcome(id, Outcome::kPass);
    TestMachine faulty = *this;
    plant(faulty);
    const Result result = faulty.Judge(id);
    EXPECT_EQ(Name(result.outcome), "fail") << id << ": " << result.reason;
    EXPECT_EQ(result.findings.size(), 1U) << id << ": " << result.reason;
    Finding finding = result.findings.empty() ? Finding{} : result.findings.front();
    EXPECT_EQ(finding.what, what) << id;
    EXPECT_EQ(Name(finding.layer), Name(layer)) << id;
    return finding;
  }

  // The same for a wrong value of `field` on `cpus`, or else on all of them.
  Finding ExpectCatches(const std::string& id, const Field& field, std::uint64_t value,
                        std::initializer_list<int> cpus = {}) const {
    const bool guest = Identify(snapshot.cpus.front()).hypervisor;
    return ExpectCatches(id, std::string(field.name), guest ? Layer::kHypervisor : Layer::kSilicon,
                         [&](TestMachine& faulty) {
                           if (cpus.size() == 0) faulty.Set(field, value);
                           faulty.SetOn(cpus, field, value);
                         });
  }

  // The same for a wrong file of a PMU in sysfs, which the finding names.
  void ExpectCatchesFile(const std::string& id, const std::string& name, const std::string& path,
                         const std::string& text) const {
    ExpectCatches(id, path, Layer::kKernel,
                  [&](TestMachine& faulty) { faulty.pmu(name)[path] = text; });
  }

  std::optional<Profile> profile;
  std::optional<Snapshot> host;
};

}  // namespace pmuvet
