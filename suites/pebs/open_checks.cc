// Which precise events the kernel accepts, and which of them it lets batch.
#include <sys/ioctl.h>

#include <cerrno>
#include <fstream>

#include "fixtures/machine/identity.h"
#include "fixtures/measure/open.h"
#include "fixtures/support/text.h"
#include "suites/common/driver_facts.h"
#include "suites/common/features.h"
#include "suites/common/needs.h"
#include "suites/pebs/sampler.h"

namespace pmuvet::pebs {
namespace {

constexpr unsigned kHighestLevel = 3;

// The file says 0 until a hardware event has been opened, so the snapshot's copy will not do.
unsigned MaxPrecise(const Context& check) {
  const perf::Event any = OpenOrFail(
      perf::Event::Open(HardwareEvent(check, PERF_COUNT_HW_INSTRUCTIONS)), "a plain event");
  const std::string path = fmt::format("/sys/bus/event_source/devices/{}/caps/max_precise",
                                       CorePmuName(check.system(), check.cpu().number));
  unsigned level = 0;
  if (!(std::ifstream(path) >> level)) Block(path + " cannot be read");
  return level;
}

void ExpectErrno(Context& check, const std::string& request, int expected, int observed) {
  if (observed == EACCES || observed == EPERM) Refused(request, {observed, "perf_event_open"});
  check.Report(JudgeErrno(request, expected, observed));
}

PMUVET_CHECK(.id = "pebs.open.precise_levels",
             .rule = "Each precise_ip up to the model's highest opens, and the next is refused.",
             .source = "arch/x86/events/core.c:x86_pmu_max_precise",
             .remedy =
                 "Boot a kernel that knows this model and its record format. On Sandy Bridge, "
                 "update the microcode.",
             .kind = Kind::kLive, .needs = {needs::Pebs()},
             .after = {"pebs.driver.bound", "perfmon.driver.knows_model"}, .unit = "PEBS") {
  const unsigned highest = MaxPrecise(check);
  check.Record("max_precise", highest);
  if (highest == 0) check.ReportUnusable();
  const Expected* stated = check.Find("pebs.max_precise");
  const bool demanded =
      stated != nullptr && (check.profile() == Profile::kMetal || stated->required);
  Findings findings =
      JudgeMaxPrecise(highest, demanded ? std::optional(stated->number()) : std::nullopt);
  if (!findings.empty())
    return check.Report({demanded ? Citing(*stated, findings[0]) : findings[0]});

  const Sampler sampler(check);
  for (unsigned level = 1; level <= kHighestLevel; ++level) {
    const perf::Attr attr = sampler.Precise(sampler.Primary(), Sampler::kIdlePeriod).Precise(level);
    ExpectErrno(check, fmt::format("precise_ip {}", level), level <= highest ? 0 : EOPNOTSUPP,
                perf::OpenError(attr));
  }
}

PMUVET_CHECK(.id = "pebs.open.refusals",
             .rule = "Precise events that the hardware cannot serve are refused with EINVAL.",
             .source = "arch/x86/events/core.c:x86_pmu_hw_config", .remedy = kDriverRemedy,
             .kind = Kind::kLive, .needs = {needs::Pebs()},
             .after = {"pebs.open.precise_levels", "perfmon.driver.knows_model"}) {
  const Sampler sampler(check);
  const auto precise = [&](std::uint64_t period = Sampler::kIdlePeriod) {
    return sampler.Precise(sampler.Primary(), period);
  };
  const auto expect = [&](const std::string& request, int error, const perf::Attr& attr) {
    ExpectErrno(check, request, error, perf::OpenError(attr));
  };
  expect("a precise event with no period", EINVAL, precise(0));

  const Expected* floor = check.Find("pebs.least_period");
  if (floor == nullptr || floor->number() <= 2) return;
  const unsigned highest = MaxPrecise(check);

  std::uint64_t too_short = floor->number() - 1;
  expect("a period below the least", EINVAL, precise(too_short).Precise(highest));
  const perf::Event event =
      OpenOrFail(perf::Event::Open(precise(floor->number()).Precise(highest)), "the least period");
  ExpectErrno(check, "a change to a period below the least", EINVAL,
              ioctl(event.fd(), PERF_EVENT_IOC_PERIOD, &too_short) == 0 ? 0 : errno);
}

PMUVET_CHECK(.id = "pebs.open.load_latency_helper",
             .rule =
                 "Where load latency gives wrong data sources without its helper event, it opens "
                 "only behind that event.",
             .source = "arch/x86/events/intel/core.c:intel_pmu_hw_config", .remedy = kDriverRemedy,
             .kind = Kind::kLive, .needs = {needs::Pebs()},
             .after = {"pebs.open.precise_levels", "perfmon.driver.knows_model"}) {
  if (check.expected("pebs.load_latency_helper").number() == 0) {
    Skip("load latency needs no helper event on this core");
  }
  constexpr std::uint64_t kLoadLatency = 0x01cd, kHelper = 0x8203, kLeastLatency = 3;
  perf::Attr latency = RawEvent(check, kLoadLatency);
  latency.Sample(Sampler::kIdlePeriod, PERF_SAMPLE_DATA_SRC).Precise(2);
  latency.raw.config1 = kLeastLatency;
  const int alone = perf::OpenError(latency);
  // The driver's answer where its test of the threshold MSR failed, as it does under KVM.
  if (alone == ENXIO && check.profile() != Profile::kMetal) {
    Skip("the hypervisor does not offer load latency");
  }
  ExpectErrno(check, "load latency alone", ENODATA, alone);
  ExpectErrno(check, "load latency behind its helper", 0,
              perf::Group::Open({RawEvent(check, kHelper), latency}).error());
  // Only general counter 0 has precise distribution, and it cannot measure latency.
  ExpectErrno(check, "load latency at precise_ip 3", EINVAL,
              perf::Group::Open({RawEvent(check, kHelper), latency.Precise(3)}).error());
}

PMUVET_CHECK(.id = "pebs.batch.eligibility",
             .rule =
                 "An event gets a multi-record buffer exactly if its records hold all that it "
                 "asks for, and its period is fixed.",
             .source = "arch/x86/events/intel/core.c:intel_pmu_large_pebs_flags",
             .remedy = kDriverRemedy, .kind = Kind::kLive, .needs = {needs::Pebs()},
             .after = {"pebs.open.precise_levels"}) {
  const Sampler sampler(check);
  const perf::Attr plain = sampler.Precise(sampler.Primary(), Sampler::kIdlePeriod);
  std::vector<std::string> unasked;
  const bool has_lbr =
      check.core_pmu().Read("caps/branches").known() && !RefusesBranchStacks(check.cpu());
  for (const Request& request : BatchingRequests(sampler.traits(), plain, has_lbr)) {
    perf::ErrnoOr<perf::Event> event = perf::Event::Open(request.attr);
    // Lockdown forbids registers, and Intel PT can hold the LBR.
    if (event.error() == EPERM || event.error() == EBUSY) {
      unasked.push_back(request.name);
      continue;
    }
    check.Report(JudgeBuffer(request, Batches(check, OpenOrFail(std::move(event), request.name))));
  }
  if (!unasked.empty()) check.Record("not_permitted", Join(unasked, ", "));
}

}  // namespace
}  // namespace pmuvet::pebs
