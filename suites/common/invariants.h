#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "fixtures/check/context.h"
#include "fixtures/machine/fields.h"

// The parts of checks that compare CPUs with the architecture or each other, and need no model.
namespace pmuvet {

inline constexpr const char* kInvariantRemedy =
    "No part should enumerate this. In a guest, correct the hypervisor's CPUID. On bare metal, "
    "update the microcode and firmware, and report it to the vendor with a capture.";
inline constexpr const char* kDisagreementRemedy =
    "Check that all sockets have the same part, with the same microcode and firmware settings.";

// Of the `fields` of an Audit's finding: what demands the expected value, such as "pt.mtc is 1".
inline constexpr const char* kRequiredBy = "required_by";

using CpuList = std::vector<const Cpu*>;

CpuList AllCpus(const Snapshot& machine);

// Skips if only one core type is visible.
CpuList OneCpuOfEachType(const Context& check);

// "CPU 3" or "CPUs 0-3,8".
std::string NameCpus(const std::vector<int>& numbers);

// 0 for a field that the CPU does not have. Skips or blocks if the input does not show it.
std::uint64_t ValueOf(const Cpu& cpu, const Field& field);

constexpr std::uint64_t LowBits(std::uint64_t count) {
  return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
}

// The counters that CPUID gives this core, as bitmaps: from leaf 0x23, or else leaf 0xA.
std::uint64_t GeneralCounters(const Cpu& cpu);
std::uint64_t FixedCounters(const Cpu& cpu);
inline constexpr std::uint64_t kSlotsCounter = 1 << 3;  // of the fixed ones

// One CPU, and the rules that it is found to break.
class Audit {
 public:
  explicit Audit(const Cpu& cpu) : cpu_(cpu) {}

  const Cpu& cpu() const { return cpu_; }
  std::uint64_t operator[](const Field& field) const { return ValueOf(cpu_, field); }

  // `field` is wrong unless `holds`. `why` says what demands `expected`.
  void Require(bool holds, const Field& field, const std::string& expected, const std::string& why);
  // If `cause` is not 0, neither is `effect`.
  void Implies(const Field& cause, const Field& effect);
  // The bitmap `part` has no bit that `whole` lacks.
  void Within(const Field& part, std::uint64_t whole, const std::string& whole_name);
  // If `flag` is set, CPUID goes as far as `leaf`.
  void Reaches(const Field& flag, std::uint32_t leaf);
  void Add(Finding finding) { findings_.push_back(std::move(finding)); }

  Findings& findings() { return findings_; }

 private:
  const Cpu& cpu_;
  Findings findings_;
};

// Audits each CPU of the core type. Equal findings become one, which lists its CPUs.
void AuditCpus(Context& check, const std::function<void(Audit&)>& rules);

// Reports each field on which some of `cpus` differ from the majority.
void ExpectAgreement(Context& check, const CpuList& cpus, const std::vector<const Field*>& fields);

}  // namespace pmuvet
