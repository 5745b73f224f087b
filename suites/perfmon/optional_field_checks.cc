// The fields and events that only some cores have.
#include "fixtures/check/suspects.h"
#include "suites/perfmon/counter_set.h"

namespace pmuvet::perfmon {
namespace {

constexpr const char* kNoFile = "no such file";

// Topdown and memory events have rules of their own, and are opened in their areas.
void ExpectListedEventsToOpen(Context& check) {
  for (const std::string& name : check.core_pmu().List("events")) {
    if (name == "slots" || name.starts_with("topdown-") || name.starts_with("mem-") ||
        name.find('.') != name.npos) {
      continue;
    }
    const std::uint64_t config = perf::SysfsPmu(check.core_pmu()).EventConfig(name).value_or(0);
    EXPECT_THAT(config != 0, IsTrue("an event in terms of the PMU's formats",
                                    check.core_pmu().Read("events/" + name).value_or("")))
        << KernelsDecision({"event_terms", "events/" + name});
    if (config != 0) ExpectErrnos(check, {{name, Opening({RawEvent(check, config)}), 0}});
  }
}

void ExpectFilesOfFeatures(Context& check) {
  const Files& pmu = check.core_pmu();
  const Cpu& cpu = check.cpu();
  const auto exactly_if = [&](bool has, const std::string& path, const char* text,
                              const char* why) {
    ExpectFile(check, pmu, path, has ? text : kNoFile, why);
  };
  // For a file that older kernels lack.
  const auto only_if = [&](bool has, const std::string& path, const char* text, const char* why) {
    if (!pmu.Read(path).absent()) exactly_if(has, path, text, why);
  };
  const std::uint64_t version = ValueOf(cpu, "perfmon.version"_field);
  if (version >= 3) {
    exactly_if(version < 5 || !IsSet(cpu, "perfmon.anythread_deprecated"_field), "format/any",
               "config:21", "by AnyThread deprecation in CPUID leaf 0xA");
  }
  only_if(IsSet(cpu, "perfmon.reload_cause_general"_field), "format/acr_mask", "config2:0-63",
          "by CPUID leaf 0x23");
  if (const auto clears = Read(cpu, "topdown.metrics_clear"_field); clears.known())
    only_if(*clears != 0, "format/metrics_clear", "config1:0", "by MSR 0x345");
  if (IsGenericDriver(pmu)) return;

  // These two fields came to Linux before auto counter reload did.
  if (std::ranges::any_of(check.system().pmus, [](const auto& named) {
        return named.second.Read("format/acr_mask").known();
      })) {
    exactly_if(IsSet(cpu, "perfmon.eq"_field), "format/eq", "config:36", "by CPUID leaf 0x23");
    if (IsSet(cpu, "perfmon.umask2"_field))
      exactly_if(true, "format/umask", "config:8-15,40-47", "by CPUID leaf 0x23");
  }
  if (pmu.Read("events/mem-loads").value_or("").find("ldlat") != std::string::npos)
    exactly_if(true, "format/ldlat", "config1:0-15", "events/mem-loads has that term");
  const bool skylake = pmu.Read("caps/pmu_name").value_or("") == "skylake";
  if (skylake || pmu.Read("events/slots").known())
    exactly_if(true, "format/frontend", "config1:0-23", "P-cores have it from Skylake on");

  // The kernel hides TSX where it has switched it off, whatever CPUID says.
  const std::optional<bool> rtm = HasCpuFlag(check.system(), "rtm");
  if (!rtm || (*rtm && IsSet(cpu, "perfmon.hybrid"_field))) return;
  constexpr const char* kByRtm = "by the rtm flag of /proc/cpuinfo";
  exactly_if(*rtm, "format/in_tx", "config:32", kByRtm);
  exactly_if(*rtm, "format/in_tx_cp", "config:33", kByRtm);
  exactly_if(*rtm, "events/tx-abort", "event=0xc9,umask=0x4", kByRtm);
  const bool can_force = IsSet(cpu, "cpu.tsx_force_abort"_field);
  if (can_force && !(skylake && *rtm)) return;
  EXPECT_THAT(pmu.Read("allow_tsx_force_abort").absent(),
              can_force ? IsFalse("a file", kNoFile) : IsTrue(kNoFile, "a file"))
      << KernelsDecision({"tsx_file", "allow_tsx_force_abort", "by CPUID leaf 7"});
}

PMUVET_CHECK(.id = "perfmon.sysfs.offers",
             .rule =
                 "Sysfs offers each optional field exactly where the core has it, and the events "
                 "that it lists open.",
             .source = "Linux arch/x86/events/intel/core.c:attr_update", .remedy = kDriverRemedy,
             .kind = Kind::kLive, .after = {"perfmon.sysfs.formats", "perfmon.caps.match_model"},
             .caught = {KernelFault("listed-event-refused")}) {
  ExpectListedEventsToOpen(check);
  ExpectFilesOfFeatures(check);
}

}  // namespace
}  // namespace pmuvet::perfmon
