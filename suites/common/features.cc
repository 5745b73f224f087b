#include "suites/common/features.h"

#include <algorithm>

#include "expectations/loader/observation.h"
#include "fixtures/machine/fields.h"
#include "fixtures/support/text.h"

namespace pmuvet {
namespace {

// In the order of Feature.
constexpr struct {
  const char* name;
  const char* key;  // of the model's file
} kFeatures[] = {{"Intel PT", "pt.present"},
                 {"LBR", "lbr.kind"},
                 {"architectural LBR", "lbr.architectural"},
                 {"topdown events", "topdown.kind"},
                 {"topdown metrics", "topdown.kind"},
                 {"PEBS", "pebs.kind"}};

const char* KeyOf(Feature feature) { return kFeatures[static_cast<int>(feature)].key; }

bool Means(const Value& value, Feature feature) {
  if (const auto* flag = std::get_if<std::uint64_t>(&value)) return *flag != 0;
  const auto& kind = std::get<std::string>(value);
  return feature == Feature::kTopdownMetrics ? kind == "metrics" : kind != "none";
}

// How many of the values that the model's parts may have mean the feature.
std::size_t PartsWith(const Expected& stated, Feature feature) {
  return std::ranges::count_if(stated.any_of,
                               [&](const Value& one) { return Means(one, feature); });
}

bool AdvertisesPebs(const Snapshot& machine, const Cpu& cpu) {
  if (IsSet(cpu, "pebs.caps_subleaf"_field)) return true;
  if (!IsSet(cpu, "pebs.ds"_field) || !IsSet(cpu, "pebs.dtes64"_field)) return false;
  const auto unavailable = Read(cpu, "pebs.unavailable"_field);
  if (unavailable.known()) return *unavailable == 0;
  // The kernel read that MSR for us.
  return !machine.system.known() || HasCpuFlag(*machine.system, "pebs").value_or(true);
}

bool Advertises(const Snapshot& machine, const Cpu& cpu, Feature feature) {
  static const Files kNone;
  const Files* found = CorePmu(machine, cpu);
  const Files& pmu = found != nullptr ? *found : kNone;
  // Model-specific LBR and topdown exist for perf only if the driver knows the model.
  const auto driven = [&](const Field& field) {
    return IsSet(cpu, field) && !IsGenericDriver(pmu);
  };
  switch (feature) {
    case Feature::kPt:
      return IsSet(cpu, "pt.present"_field);
    case Feature::kArchLbr:
      return IsSet(cpu, "lbr.architectural"_field);
    case Feature::kLbr:
      return IsSet(cpu, "lbr.architectural"_field) || driven("lbr.format"_field) ||
             pmu.Read("caps/branches").known();
    case Feature::kTopdownMetrics:
      return driven("topdown.perf_metrics"_field) || pmu.Read("events/slots").known();
    case Feature::kTopdown:
      return driven("topdown.perf_metrics"_field) || pmu.Read("events/topdown-retiring").known() ||
             pmu.Read("events/topdown-total-slots").known();
    case Feature::kPebs:
      break;
  }
  return AdvertisesPebs(machine, cpu);
}

}  // namespace

std::string Name(Feature feature) { return kFeatures[static_cast<int>(feature)].name; }

const Expected* Demand(const Context& check, Feature feature) {
  const Expected* stated = check.Find(KeyOf(feature));
  if (stated == nullptr || PartsWith(*stated, feature) != stated->any_of.size()) return nullptr;
  return check.profile() == Profile::kMetal || stated->required ? stated : nullptr;
}

bool Applies(const Context& check, Feature feature) {
  if (Demand(check, feature) != nullptr) return true;
  const Expected* stated = check.Find(KeyOf(feature));
  if (stated != nullptr && check.profile() == Profile::kMetal && PartsWith(*stated, feature) == 0) {
    return false;
  }
  return Advertises(check.machine(), check.cpu(), feature);
}

bool HasModelsCounters(const Context& check) {
  if (check.profile() == Profile::kMetal) return true;
  const Cpu& cpu = check.cpu();
  const Expected* shared = check.Find("perfmon.general_counters");
  return IsSet(cpu, "perfmon.hybrid"_field) && !IsSet(cpu, "perfmon.counter_subleaf"_field) &&
         shared != nullptr &&
         shared->Allows(Read(cpu, "perfmon.general_counters"_field).value_or(0));
}

bool RefusesBranchStacks(const Cpu& cpu) {
  return IsSet(cpu, "lbr.cpl_filter"_field) && !IsSet(cpu, "lbr.branch_filter"_field);
}

bool YieldsCounterToTsx(const Files& core_pmu) {
  return core_pmu.Read("allow_tsx_force_abort").value_or("1") == "0";
}

std::optional<bool> HasCpuFlag(const System& system, const std::string& flag) {
  if (!system.cpuinfo.contains("flags")) return std::nullopt;
  return std::ranges::count(Split(system.cpuinfo.at("flags"), ' '), flag) != 0;
}

bool IsGenericDriver(const Files& core_pmu) {
  return core_pmu.Read("caps/pmu_name").value_or("").starts_with("generic_arch");
}

}  // namespace pmuvet
