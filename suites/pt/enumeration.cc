// CPUID leaf 0x14: against the model, the architecture and the other CPUs.

#include "suites/common/suite.h"

namespace pmuvet {
namespace {

constexpr const char* kLeaf14 = "Intel SDM vol. 3C, detection of Intel Processor Trace";

PMUVET_CHECK(.id = "pt.caps.match_model",
             .rule = "On every CPU, CPUID enumerates the trace capabilities of its model.",
             .source = kLeaf14, .remedy = kMismatchRemedy, .needs = {needs::KnownModel()},
             .caught = {UnitTest("PtStatic.FlippedCapability")}) {
  MatchModel(check, "pt", Registry::kCpuid);
}

PMUVET_CHECK(.id = "pt.cpus.agree",
             .rule = "All CPUs of one core type enumerate the same trace capabilities.",
             .source = "arch/x86/events/intel/pt.c:pt_pmu_hw_init", .remedy = kDisagreementRemedy,
             .after = {"pt.caps.match_model"}, .caught = {UnitTest("PtStatic.OneCpuDiffers")}) {
  ExpectAgreement(check, check.core().cpus, FieldsOf("pt"));
}

// The bits of leaf 0x14 that are set and belong to no field, a register at a time.
std::vector<std::string> UnknownBits(const Cpu& cpu) {
  constexpr const char* kRegisters[] = {"EAX", "EBX", "ECX", "EDX"};
  const std::uint64_t last_subleaf = Read(cpu, "pt.max_subleaf"_field).value_or(0);
  std::vector<std::string> places;
  for (auto [leaf, registers] : cpu.cpuid) {
    const auto [number, subleaf] = leaf;
    if (number != 0x14 || subleaf > last_subleaf) continue;
    for (const Field* field : FieldsOf("pt")) {
      const Place& place = field->place;
      if (place.leaf == leaf) registers.at(place.reg) &= ~(place.max() << place.low);
    }
    for (std::size_t i = 0; i < registers.size(); ++i) {
      if (registers[i] == 0) continue;
      places.push_back(fmt::format("CPUID 0x14.{} {} {:#x}", subleaf, kRegisters[i], registers[i]));
    }
  }
  return places;
}

void RequireSubleaves(Audit& cpu) {
  cpu.Reaches("pt.present"_field, 0x14);
  if (cpu["pt.mtc"_field] + cpu["pt.psb_cyc"_field] + cpu["pt.ip_filtering"_field] == 0) return;
  const Field& subleaves = "pt.max_subleaf"_field;
  const std::string why = "MTC, PSB or filter parameters belong in subleaf 1";
  if (cpu[subleaves] == 0) return cpu.Require(false, subleaves, "at least 1", why);
  if (cpu["pt.mtc_periods"_field] + cpu["pt.cycle_thresholds"_field] + cpu["pt.psb_periods"_field] +
          cpu["pt.num_address_ranges"_field] ==
      0) {
    cpu.Add({.what = "pt.subleaf_1",
             .expected = "not blank",
             .observed = "all 0",
             .detail = why,
             .code = "blank_subleaf"});
  }
}

PMUVET_CHECK(.id = "pt.leaf.complete",
             .rule =
                 "A CPU with PT has leaf 0x14, and subleaf 1 if a feature has parameters there.",
             .source = kLeaf14, .remedy = kInvariantRemedy, .needs = {needs::Pt()},
             .after = {"pt.caps.match_model", "pt.cpus.agree"},
             .caught = {UnitTest("PtStatic.LeafIsIncomplete")}) {
  std::set<std::string> unknown;
  bool complete = true;
  AuditCpus(check, [&](Audit& cpu) {
    for (const std::string& place : UnknownBits(cpu.cpu())) unknown.insert(place);
    RequireSubleaves(cpu);
    complete &= cpu.findings().empty();
  });
  // A later part may define more bits, so they are noted and not judged.
  if (unknown.empty()) return;
  const std::string list = Join(std::vector(unknown.begin(), unknown.end()), ", ");
  check.Record("unknown_bits", list);
  if (complete) check.Summarize("bits that pmuvet does not know are set: " + list);
}

PMUVET_CHECK(.id = "pt.output.topa",
             .rule = "A CPU with PT can write its trace through a table of regions.",
             .source = "arch/x86/events/intel/pt.c:pt_init", .remedy = kInvariantRemedy,
             .needs = {needs::Pt()}, .after = {"pt.leaf.complete"},
             .caught = {UnitTest("PtStatic.NoTopa")}) {
  AuditCpus(check, [](Audit& cpu) { cpu.Implies("pt.present"_field, "pt.topa_output"_field); });
}

PMUVET_CHECK(.id = "pt.mtc.has_periods",
             .rule = "MTC packets are enumerated exactly when some MTC period is.",
             .source = "arch/x86/events/intel/pt.c:pt_event_valid", .remedy = kInvariantRemedy,
             .needs = {needs::Pt()}, .after = {"pt.leaf.complete"},
             .caught = {UnitTest("PtStatic.MtcAndItsPeriodsDisagree")}) {
  AuditCpus(check, [](Audit& cpu) {
    cpu.Implies("pt.mtc"_field, "pt.mtc_periods"_field);
    cpu.Implies("pt.mtc_periods"_field, "pt.mtc"_field);
  });
}

PMUVET_CHECK(.id = "pt.mtc.has_clock",
             .rule = "A CPU with MTC packets gives the ratio that turns them into time.",
             .source = "Intel SDM vol. 3C, tracking time: CPUID leaf 0x15",
             .remedy = kInvariantRemedy, .needs = {needs::Pt()}, .after = {"pt.leaf.complete"},
             .caught = {UnitTest("PtStatic.MtcWithoutAClock")}) {
  if (check.profile() != Profile::kMetal) Skip("hypervisors do not pass on leaf 0x15");
  AuditCpus(check, [](Audit& cpu) {
    if (cpu["pt.mtc"_field] == 0) Skip("this CPU has no MTC packets");
    if (!Read(cpu.cpu(), "cpu.tsc_numerator"_field).known()) Skip("this input has no leaf 0x15");
    cpu.Implies("pt.mtc"_field, "cpu.tsc_numerator"_field);
    cpu.Implies("cpu.tsc_numerator"_field, "cpu.tsc_denominator"_field);
  });
}

PMUVET_CHECK(.id = "pt.psb.default_is_legal",
             .rule = "With a settable PSB period, 0 is a legal period and a legal cycle threshold.",
             .source = "arch/x86/kvm/vmx/vmx.c:vmx_rtit_ctl_check", .remedy = kInvariantRemedy,
             .needs = {needs::Pt()}, .after = {"pt.leaf.complete"},
             .caught = {UnitTest("PtStatic.DefaultPeriodIsIllegal")}) {
  AuditCpus(check, [](Audit& cpu) {
    if (cpu["pt.psb_cyc"_field] == 0) Skip("this CPU has no settable PSB period");
    for (const Field* legal : {&"pt.psb_periods"_field, &"pt.cycle_thresholds"_field}) {
      cpu.Require((cpu[*legal] & 1) != 0, *legal, "a superset of 0x1", "perf's default is 0");
    }
  });
}

PMUVET_CHECK(.id = "pt.ranges.match_filtering",
             .rule = "Address filtering comes with 1 to 4 ranges, and no range comes without it.",
             .source = "Intel SDM vol. 3C, IA32_RTIT_ADDRn_A/B", .remedy = kInvariantRemedy,
             .needs = {needs::Pt()}, .after = {"pt.leaf.complete"},
             .caught = {UnitTest("PtStatic.RangesAndFilteringDisagree")}) {
  AuditCpus(check, [](Audit& cpu) {
    const Field& ranges = "pt.num_address_ranges"_field;
    cpu.Implies("pt.ip_filtering"_field, ranges);
    cpu.Implies(ranges, "pt.ip_filtering"_field);
    cpu.Require(cpu[ranges] <= 4, ranges, "at most 4", "there are only four pairs of MSRs");
  });
}

PMUVET_CHECK(.id = "pt.cores.cover_boot_cpu",
             .rule =
                 "Every core type has the trace capabilities of CPU 0, which the driver offers "
                 "for all.",
             .source = "tools/perf/arch/x86/tests/intel-pt-test.c:compare_caps",
             .remedy = kDisagreementRemedy, .scope = Scope::kMachine,
             .after = {"pt.caps.match_model", "pt.cpus.agree", "pt.leaf.complete"},
             .caught = {UnitTest("PtStatic.ECoreLacksWhatCpu0Has")}) {
  const Cpu& boot = check.machine().cpus.front();
  const CpuList types = OneCpuOfEachType(check);
  if (boot.number != 0) Skip("CPU 0 is not visible");
  std::vector<const Field*> fields = FieldsOf("pt");
  std::erase(fields, &"pt.payloads_lip"_field);  // it differs by design, and no config bit needs it
  for (const Field* field : fields) {
    const Probed<std::uint64_t> offered = Read(boot, *field);
    for (const Cpu* cpu : types) {
      const Probed<std::uint64_t> own = Read(*cpu, *field);
      if (!offered.known() || !own.known()) continue;
      check.Expect(GuestMayShow(*field, *offered, *own),
                   {.what = std::string(field->name),
                    .expected = "all of " + Format(*field, *offered),
                    .observed = Format(*field, *own),
                    .detail = fmt::format("{} on CPU {}, against CPU 0", Describe(field->place),
                                          cpu->number)});
    }
  }
}

}  // namespace
}  // namespace pmuvet
