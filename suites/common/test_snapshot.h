#pragma once

#include <fmt/core.h>

#include <bit>
#include <string>
#include <utility>

#include "expectations/loader/example.h"
#include "fixtures/machine/fields.h"
#include "suites/common/invariants.h"

namespace pmuvet {

// A healthy Intel machine with two CPUs of each core type, as root sees it.
class TestSnapshot {
 public:
  explicit TestSnapshot(const std::string& model) : snapshot(ExampleMachine(Builtin(), model)) {
    for (const Cpu& one : std::exchange(snapshot.cpus, {})) {
      snapshot.cpus.insert(snapshot.cpus.end(), 2, one);
    }
    for (int number = 0; Cpu & cpu : snapshot.cpus) {
      cpu.number = number++;
      if (IsSet(cpu, "lbr.architectural"_field)) cpu.cpuid[{0xd, 15}] = {808, 0, 1, 0};
      cpu.msrs.insert({{0xce, 0x1600}, {0x186, 0}, {0x38d, 0}, {0x3f1, 0}, {0x14cf, 32}});
    }
    Boot();
  }

  System& system() { return *snapshot.system; }
  auto& pmu(const std::string& name = "cpu") { return system().pmus.at(name).by_path; }
  std::vector<std::string>& log() { return *system().kernel_log; }

  void Set(const Field& field, std::uint64_t value) {
    for (Cpu& cpu : snapshot.cpus) Write(cpu, field, value);
  }
  void SetOn(std::initializer_list<int> cpus, const Field& field, std::uint64_t value) {
    for (const int cpu : cpus) Write(snapshot.cpus.at(cpu), field, value);
  }

  Snapshot snapshot;

 protected:
  static const Library& Builtin() {
    static const Library kLibrary = Library::Load(true, {});
    return kLibrary;
  }

 private:
  void Boot() {
    const Match match = Builtin().MatchMachine(snapshot);
    snapshot.system = System{
        .kernel = "6.12.0",
        .privileges = {.perfmon = true, .raw_io = true},
        .kernel_log = std::vector<std::string>{"Performance Events: PEBS fmt4+, Intel PMU driver."},
        .kvm = Gap{Gap::kAbsent, "there is no /dev/kvm"}};
    for (const CoreType& core : match.cores) {
      const char* hybrid = core.name == "p_core" ? "cpu_core" : "cpu_atom";
      AddCorePmu(match.cores.size() == 1 ? "cpu" : hybrid, core);
    }
    if (IsSet(snapshot.cpus.front(), "pt.present"_field)) AddTracePmu(snapshot.cpus.front());
  }

  void AddCorePmu(const std::string& name, const CoreType& core) {
    const Cpu& cpu = *core.cpus.front();
    auto& files = system().pmus[name].by_path;
    const auto add = [&](const std::string& path, std::string text) {
      files[path] = std::move(text);
    };
    add("type", name == "cpu_atom" ? "10" : "4");
    if (name != "cpu") add("cpus", fmt::format("{}-{}", cpu.number, cpu.number + 1));
    add("caps/pmu_name", core.expected.at("perfmon.pmu_name").text());
    add("caps/branches", std::to_string(core.expected.at("lbr.depth").number()));
    add("caps/max_precise", "3");
    if (IsSet(cpu, "lbr.counters"_field)) {
      add("caps/branch_counter_nr", "4");
      add("caps/branch_counter_width", "2");
    }
    add("format/event", "config:0-7");
    add("format/umask", "config:8-15");
    add("format/edge", "config:18");
    add("format/inv", "config:23");
    add("format/cmask", "config:24-31");
    if (core.expected.at("topdown.kind").text() == "metrics") {
      add("events/slots", "event=0x00,umask=0x4");
      const char* metrics[] = {"retiring",  "bad-spec",      "fe-bound",  "be-bound",
                               "heavy-ops", "br-mispredict", "fetch-lat", "mem-bound"};
      for (std::uint64_t i = 0; i < 4 * core.expected.at("topdown.level").number(); ++i) {
        add(fmt::format("events/topdown-{}", metrics[i]), fmt::format("event=0x00,umask=0x8{}", i));
      }
    }
    if (name != "cpu") log().push_back("core: " + name + " PMU driver:");
    log().push_back(fmt::format("... version: {}", ValueOf(cpu, "perfmon.version"_field)));
    log().push_back(fmt::format("... generic registers: {}", std::popcount(GeneralCounters(cpu))));
  }

  void AddTracePmu(const Cpu& cpu) {
    auto& files = system().pmus["intel_pt"].by_path;
    for (const Field* field : FieldsOf("pt")) {
      files[fmt::format("caps/{}", field->short_name())] =
          fmt::format("{:x}", ValueOf(cpu, *field));
    }
    const std::pair<const char*, const char*> formats[] = {{"pt", "0"},
                                                           {"cyc", "1"},
                                                           {"pwr_evt", "4"},
                                                           {"fup_on_ptw", "5"},
                                                           {"mtc", "9"},
                                                           {"tsc", "10"},
                                                           {"noretcomp", "11"},
                                                           {"ptw", "12"},
                                                           {"branch", "13"},
                                                           {"mtc_period", "14-17"},
                                                           {"cyc_thresh", "19-22"},
                                                           {"psb_period", "24-27"}};
    for (const auto& [name, bits] : formats) {
      files[fmt::format("format/{}", name)] = fmt::format("config:{}", bits);
    }
    files["nr_addr_filters"] = std::string("2");
    files["tsc_art_ratio"] = std::string("100:2");
    files["max_nonturbo_ratio"] = std::string("22");
  }
};

}  // namespace pmuvet
