#include "suites/power/model.h"

#include <array>

namespace pmuvet::power {
namespace {

// In the order of their numbers in linux/perf_event.h.
constexpr std::string_view kHardwareEvents =
    "cpu_cycles instructions cache_references cache_misses branch_instructions branch_misses "
    "bus_cycles stalled_cycles_frontend stalled_cycles_backend ref_cycles";
constexpr std::array kCaches = {"l1_dcache", "l1_icache", "llc", "dtlb", "itlb", "branch", "node"};
constexpr std::array kAccesses = {"loads",        "load_misses", "stores",
                                  "store_misses", "prefetches",  "prefetch_misses"};

bool Names(const Expected& list, const std::string& name) {
  return std::ranges::count(list.words(), name) != 0;
}

// Linux tells a cache event that cannot exist from one that the processor does not have.
bool CannotExist(unsigned cache, unsigned operation, unsigned result) {
  if (cache == PERF_COUNT_HW_CACHE_L1I) {
    return operation == PERF_COUNT_HW_CACHE_OP_WRITE && result == PERF_COUNT_HW_CACHE_RESULT_MISS;
  }
  if (cache == PERF_COUNT_HW_CACHE_L1D || cache == PERF_COUNT_HW_CACHE_LL) return false;
  return cache == PERF_COUNT_HW_CACHE_NODE || operation != PERF_COUNT_HW_CACHE_OP_READ;
}

}  // namespace

Isa RunningIsa(const Context& check) {
  constexpr std::uint64_t kHwcap2Isa300 = 0x0080'0000;
  constexpr std::uint64_t kHwcap2Isa310 = 0x0004'0000;
  const auto entry = check.system().auxv.find("AT_HWCAP2");
  const auto bits = entry == check.system().auxv.end() ? std::nullopt : ParseNumber(entry->second);
  if (!bits) Block("the auxiliary vector has no AT_HWCAP2");
  if ((*bits & kHwcap2Isa310) != 0) return Isa::k310;
  return (*bits & kHwcap2Isa300) != 0 ? Isa::k300 : Isa::k207;
}

EventRules EventRulesOf(const Context& check) {
  if (!check.core().known) Block("no expectation file describes this CPU");
  const auto list = [&](const std::string& key) {
    return check.expected("power.encoding." + key).numbers();
  };
  EventRules rules{RunningIsa(check), list("reserved_sample_modes"),
                   list("reserved_threshold_events"), list("alternatives")};
  if (check.Find("power.encoding.broken_events")) rules.broken_events = list("broken_events");
  if (rules.alternatives.size() % 2 != 0) {
    Block(check.expected("power.encoding.alternatives").source +
          ": power.encoding.alternatives must list pairs");
  }
  return rules;
}

bool InPartition(const Context& check) {
  if (!check.system().cpuinfo.contains("platform")) Block("/proc/cpuinfo names no platform");
  return check.system().cpuinfo.at("platform") != "PowerNV";
}

std::uint64_t ExpectedRegisters(const Context& check) {
  std::uint64_t mask = kBaseRegisters;
  const Expected& extended = check.expected("power.extended_registers");
  for (unsigned number = kMmcr0; number < kRegisterCount; ++number) {
    if (Names(extended, RegisterName(number))) mask |= Bit(number);
  }
  return mask;
}

std::map<std::string, const Expected*> ExpectedUnder(const Context& check,
                                                     std::string_view prefix) {
  if (!check.core().known) Block("no expectation file describes this CPU");
  std::map<std::string, const Expected*> values;
  for (const auto& [key, expected] : check.core().expected) {
    if (key.starts_with(prefix)) values[key.substr(prefix.size())] = &expected;
  }
  if (values.empty()) Skip(fmt::format("{} states no {}*", check.match().file, prefix));
  return values;
}

std::vector<GenericEvent> GenericEvents(const Context& check) {
  const auto listed = ExpectedUnder(check, "power.events.");
  const Expected* meaningless = check.Find("power.meaningless_events");
  std::vector<GenericEvent> events;
  const auto add = [&](const std::string& key, std::uint32_t type, unsigned config, bool invalid) {
    const Expected* stated =
        listed.contains(key) ? listed.at(key) : check.Find("power.unlisted_events." + key);
    events.push_back({key, type, config, stated, stated != nullptr ? stated->number() : 0,
                      invalid || (meaningless != nullptr && Names(*meaningless, key))});
  };
  for (unsigned id = 0; const std::string_view name : Split(kHardwareEvents, ' ')) {
    add(std::string(name), PERF_TYPE_HARDWARE, id++, false);
  }
  for (unsigned cache = 0; cache < kCaches.size(); ++cache) {
    for (unsigned access = 0; access < kAccesses.size(); ++access) {
      const unsigned operation = access / 2;
      const unsigned result = access % 2;
      add(fmt::format("{}_{}", kCaches.at(cache), kAccesses.at(access)), PERF_TYPE_HW_CACHE,
          cache | operation << 8 | result << 16, CannotExist(cache, operation, result));
    }
  }
  return events;
}

Need SampledRegisterNeed(SampledRegister number) {
  return {
      "a model whose samples can hold " + RegisterName(number), [number](Context& check) {
        if ((ExpectedRegisters(check) & Bit(number)) != 0) return;
        Skip(fmt::format("{} has no {} in its samples", check.match().model, RegisterName(number)));
      }};
}

}  // namespace pmuvet::power
