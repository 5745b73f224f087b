// What CPUID and the MSRs say of the counters: against the model, the architecture and each other.

#include "suites/common/suite.h"

namespace pmuvet {
namespace {

constexpr const char* kLeafA = "Intel SDM vol. 2A, CPUID leaf 0xA";
constexpr const char* kLeaf23 = "Intel SDM vol. 2A, CPUID leaf 0x23";

std::uint64_t EventVector(const Audit& cpu) {
  return LowBits(cpu["perfmon.event_vector_length"_field]) & LowBits(32);
}

PMUVET_CHECK(.id = "perfmon.caps.match_model",
             .rule = "On every CPU, CPUID enumerates the counters and events of its model.",
             .source = "Intel SDM vol. 2A, CPUID leaves 0xA, 0x1A and 0x23",
             .remedy = kMismatchRemedy, .needs = {needs::KnownModel()},
             .caught = {UnitTest("PerfmonStatic.OneCounterTooFew")}) {
  MatchModel(check, "perfmon", Registry::kCpuid);
}

PMUVET_CHECK(.id = "perfmon.msrs.exist",
             .rule = "IA32_PERF_CAPABILITIES can be read wherever CPUID says that it exists.",
             .source = "Intel SDM vol. 4, IA32_PERF_CAPABILITIES", .remedy = kInvariantRemedy,
             .needs = {needs::System(), needs::Msrs()}, .after = {"perfmon.caps.match_model"},
             .caught = {UnitTest("PerfmonStatic.CapabilityMsrFaults")}) {
  AuditCpus(check, [](Audit& cpu) {
    if (cpu["perfmon.pdcm"_field] == 0) Skip("CPUID does not enumerate that MSR");
    const Probed<std::uint64_t> value = cpu.cpu().Msr("lbr.format"_field.place.msr);
    if (!value.absent()) Known(value);
    cpu.Require(value.known(), "perfmon.pdcm"_field, "0", "reading MSR 0x345 faults");
  });
}

PMUVET_CHECK(.id = "perfmon.msrs.match_model",
             .rule = "On every CPU, the capability MSRs describe the counters of its model.",
             .source = "Intel SDM vol. 4, IA32_PERF_CAPABILITIES and IA32_MISC_ENABLE",
             .remedy = kMismatchRemedy, .needs = {needs::KnownModel(), needs::Msrs()},
             .after = {"perfmon.msrs.exist"},
             .caught = {UnitTest("PerfmonStatic.NoFullWidthWrites")}) {
  MatchModel(check, "perfmon", Registry::kMsrs);
}

PMUVET_CHECK(.id = "perfmon.cpus.agree",
             .rule = "All CPUs of one core type enumerate the same counters and events.",
             .source = "arch/x86/events/intel/core.c:init_hybrid_pmu",
             .remedy = kDisagreementRemedy,
             .after = {"perfmon.caps.match_model", "perfmon.msrs.match_model"},
             .caught = {UnitTest("PerfmonStatic.OneCpuDiffers")}) {
  ExpectAgreement(check, check.core().cpus, FieldsOf("perfmon"));
}

PMUVET_CHECK(.id = "perfmon.cores.agree",
             .rule = "Leaf 0xA is the same on all core types: it holds what they have in common.",
             .source = "arch/x86/events/intel/core.c:intel_pmu_init", .remedy = kDisagreementRemedy,
             .scope = Scope::kMachine, .after = {"perfmon.cpus.agree", "perfmon.caps.match_model"},
             .caught = {UnitTest("PerfmonStatic.CoreTypesDifferInLeafA")}) {
  std::vector<const Field*> common = FieldsOf("perfmon");
  std::erase_if(common, [](const Field* field) { return field->place.leaf.leaf != 0xa; });
  ExpectAgreement(check, OneCpuOfEachType(check), common);
}

PMUVET_CHECK(.id = "perfmon.leaf.complete",
             .rule = "CPUID has at least 2 general counters, 7 events, and the leaves it promises.",
             .source = "arch/x86/events/intel/core.c:intel_pmu_init", .remedy = kInvariantRemedy,
             .after = {"perfmon.caps.match_model", "perfmon.cpus.agree", "perfmon.cores.agree"},
             .caught = {UnitTest("PerfmonStatic.LeafIsIncomplete")}) {
  AuditCpus(check, [](Audit& cpu) {
    const Field& counters = "perfmon.general_counters"_field;
    const Field& events = "perfmon.event_vector_length"_field;
    cpu.Require(cpu[counters] >= 2, counters, "at least 2", "Linux drives no PMU with fewer");
    cpu.Require(cpu[events] >= 7, events, "at least 7", "Linux drives no PMU with fewer");
    cpu.Reaches("perfmon.extended"_field, 0x23);
  });
}

PMUVET_CHECK(.id = "perfmon.counters.one_width",
             .rule = "General and fixed counters have one width, of 32 to 64 bits.",
             .source = "arch/x86/events/core.c:x86_perf_event_update", .remedy = kInvariantRemedy,
             .after = {"perfmon.leaf.complete"},
             .caught = {UnitTest("PerfmonStatic.WidthsDiffer")}) {
  AuditCpus(check, [](Audit& cpu) {
    const std::uint64_t width = cpu["perfmon.general_width"_field];
    const bool plausible = width >= 32 && width <= 64;
    cpu.Require(plausible, "perfmon.general_width"_field, "32 to 64",
                "a period has 31 bits and a sign, and a register 64");
    if (!plausible || cpu["perfmon.fixed_counters"_field] == 0) return;
    cpu.Require(cpu["perfmon.fixed_width"_field] == width, "perfmon.fixed_width"_field,
                std::to_string(width), "Linux gives fixed counters the general width");
  });
}

PMUVET_CHECK(.id = "perfmon.counters.fixed_bitmap",
             .rule =
                 "From version 5 the bitmap of fixed counters holds all that are counted; "
                 "before, it is 0.",
             .source = "arch/x86/events/intel/core.c:intel_pmu_init", .remedy = kInvariantRemedy,
             .after = {"perfmon.leaf.complete"},
             .caught = {UnitTest("PerfmonStatic.FixedBitmapIsWrong")}) {
  AuditCpus(check, [](Audit& cpu) {
    const Field& bitmap = "perfmon.fixed_bitmap"_field;
    if (cpu["perfmon.version"_field] < 5) {
      return cpu.Require(cpu[bitmap] == 0, bitmap, "0x0", "it is reserved before version 5");
    }
    if (cpu[bitmap] == 0 && cpu["cpu.hypervisor"_field] != 0) {
      // Hyper-V does this, and the architecture allows it.
      Skip("the hypervisor leaves the bitmap empty, so Linux uses no fixed counter");
    }
    const std::uint64_t counted = LowBits(cpu["perfmon.fixed_counters"_field]);
    cpu.Require((cpu[bitmap] & counted) == counted, bitmap, "a superset of " + Hex(counted),
                "from version 5 Linux drives only the fixed counters in this bitmap");
  });
}

PMUVET_CHECK(.id = "perfmon.events.within_vector",
             .rule = "No event is marked absent beyond the length of the event vector.",
             .source = kLeafA, .remedy = kInvariantRemedy, .after = {"perfmon.leaf.complete"},
             .caught = {UnitTest("PerfmonStatic.AbsentEventBeyondTheVector")}) {
  if (check.profile() != Profile::kMetal) Skip("a hypervisor may shorten the vector alone");
  AuditCpus(check, [](Audit& cpu) {
    cpu.Within("perfmon.events_absent"_field, EventVector(cpu), "the event vector");
  });
}

PMUVET_CHECK(.id = "perfmon.extended.holds_common",
             .rule = "A core's own counters and events include those that all cores have.",
             .source = kLeaf23, .remedy = kInvariantRemedy,
             .after = {"perfmon.counters.fixed_bitmap", "perfmon.leaf.complete"},
             .caught = {UnitTest("PerfmonStatic.CoreLacksACommonCounter")}) {
  if (ValueOf(check.cpu(), "perfmon.extended"_field) == 0) Skip("this CPU has no leaf 0x23");
  AuditCpus(check, [](Audit& cpu) {
    const auto holds = [&](const Field& own, std::uint64_t common) {
      cpu.Require((cpu[own] & common) == common, own, "a superset of " + Hex(common),
                  "leaf 0xA gives those to every core");
    };
    cpu.Implies("perfmon.extended"_field, "perfmon.base_subleaf"_field);
    if (cpu["perfmon.counter_subleaf"_field] != 0) {
      const auto general = std::min<std::uint64_t>(cpu["perfmon.general_counters"_field], 32);
      holds("perfmon.core_general"_field, LowBits(general));
      holds("perfmon.core_fixed"_field, cpu["perfmon.fixed_bitmap"_field]);
    }
    if (cpu["perfmon.event_subleaf"_field] != 0) {
      holds("perfmon.core_events"_field, EventVector(cpu) & ~cpu["perfmon.events_absent"_field]);
    }
  });
}

PMUVET_CHECK(.id = "perfmon.reload.counters_exist",
             .rule = "Automatic counter reload names only counters that the core has.",
             .source = kLeaf23, .remedy = kInvariantRemedy,
             .after = {"perfmon.extended.holds_common"},
             .caught = {UnitTest("PerfmonStatic.ReloadNamesAMissingCounter")}) {
  if (ValueOf(check.cpu(), "perfmon.reload_subleaf"_field) == 0) {
    Skip("this core has no automatic counter reload");
  }
  AuditCpus(check, [](Audit& cpu) {
    const std::uint64_t general = GeneralCounters(cpu.cpu());
    const std::uint64_t fixed = FixedCounters(cpu.cpu());
    cpu.Within("perfmon.reload_general"_field, general, "the general counters");
    cpu.Within("perfmon.reload_cause_general"_field, general, "the general counters");
    cpu.Within("perfmon.reload_fixed"_field, fixed, "the fixed counters");
    cpu.Within("perfmon.reload_cause_fixed"_field, fixed, "the fixed counters");
  });
}

}  // namespace
}  // namespace pmuvet
