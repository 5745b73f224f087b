// Several events or threads in one buffer: each sample must reach its owner.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "fixtures/measure/open.h"
#include "fixtures/measure/pace.h"
#include "fixtures/measure/undisturbed.h"
#include "suites/common/driver_facts.h"
#include "suites/common/features.h"
#include "suites/common/needs.h"
#include "suites/pebs/sampler.h"

namespace pmuvet::pebs {
namespace {

constexpr const char* kDrainSource = "arch/x86/events/intel/ds.c:intel_pmu_drain_pebs_nhm";
constexpr const char* kSwitchSource = "arch/x86/events/intel/ds.c:intel_pmu_pebs_sched_task";

// One member of a group.
struct Member {
  Source source;
  perf::Attr attr;
};

// Samples the loop with all members at once, in one ring, and judges each one's sites and count.
std::vector<Stream> JudgeTogether(Context& check, const Sampler& sampler,
                                  const std::vector<Member>& members, std::uint64_t samples,
                                  Findings& findings) {
  std::vector<perf::Attr> attrs;
  std::uint64_t longest = 0;
  for (const Member& member : members) {
    attrs.push_back(member.attr);
    longest = std::max<std::uint64_t>(longest, member.attr.raw.sample_period);
  }
  const std::uint64_t passes = PassesFor(samples, longest);
  const perf::Recording recording = sampler.Record(attrs, passes);
  std::uint64_t records = 0;
  for (const perf::Attr& attr : attrs) records += passes / attr.raw.sample_period + 1;

  std::vector<Stream> streams;
  for (std::size_t i = 0; i < members.size(); ++i) {
    const Source& source = members[i].source;
    const std::uint64_t period = attrs[i].raw.sample_period;
    const Stream& stream = streams.emplace_back(sampler.StreamOf(source, recording, i));
    const Quota quota = sampler.Shared({passes, period}, records - passes / period - 1);
    for (Finding& finding : sampler.Judge(stream, source, quota)) {
      findings.push_back(std::move(finding));
    }
  }
  check.Record("samples", recording.records.samples.size());
  check.Record("lost_samples", perf::TotalLost(recording.records.lost_samples));
  return streams;
}

// The most copies of `attr` that the kernel accepts in a group.
std::size_t GroupCapacity(const perf::Attr& attr) {
  constexpr std::size_t kMoreThanAnyCore = 64;
  perf::Group group = OpenOrFail(perf::Group::Open({attr}), "a precise event");
  while (group.size() < kMoreThanAnyCore) {
    const int error = group.Add(attr);
    if (error == EINVAL) break;
    if (error != 0) Refused("a precise group member", {error, "perf_event_open"});
  }
  return group.size();
}

// How many of those fit on the PMU beside other programs' pinned events.
std::size_t FreeCounters(const perf::Attr& attr, std::size_t most) {
  for (std::size_t size = most; size > 0; --size) {
    std::vector<perf::Attr> attrs(size, attr);
    attrs.front().Pinned();
    const perf::Group group = OpenOrFail(perf::Group::Open(attrs), "a precise group");
    group.Enable();
    if (group.leader().TryRead()) return size;
  }
  Block("other programs' pinned events hold every counter that can write records");
}

PMUVET_CHECK(.id = "pebs.counters.all_record",
             .rule = "As many counters as the model has for PEBS write records, all at once.",
             .source = "arch/x86/events/intel/ds.c:intel_pebs_constraints",
             .remedy =
                 "Precise events that land on this counter will lose their samples. Check whether "
                 "firmware or a hypervisor uses it.",
             .kind = Kind::kLive, .needs = {needs::Pebs()},
             .after = AfterCounting({"pebs.sample.count", "pebs.ip.exact",
                                     "perfmon.driver.knows_model"}),
             .caught = {RigFault("pebs-counter-silent")}) {
  const Sampler sampler(check);
  const perf::Attr idle = sampler.Precise(sampler.Primary(), Sampler::kIdlePeriod);
  const std::size_t capacity = GroupCapacity(idle);
  const Expected* stated = check.Find("pebs.counters");
  if (stated != nullptr && check.profile() == Profile::kMetal) {
    check.Expect(capacity == sampler.counters(),
                 Citing(*stated, {"precise events in a group", std::to_string(sampler.counters()),
                                  std::to_string(capacity), Layer::kKernel}));
  }
  const std::size_t free = FreeCounters(idle, capacity);
  check.Record("counters", free);
  if (free < capacity) check.Record("held_by_others", capacity - free);

  // The kernel hands out the free counters in ascending order.
  std::vector<Member> members;
  std::uint64_t period = sampler.BatchedPeriod();
  for (std::size_t i = 0; i < free; ++i, period = NextPrime(period + 10)) {
    Source source = sampler.Primary();
    source.name = fmt::format("{} {}", free == capacity ? "general counter" : "free counter", i);
    members.push_back({source, sampler.Precise(source, period)});
  }
  Findings findings;
  JudgeTogether(check, sampler, members, 40, findings);
  check.Report(findings);
}

PMUVET_CHECK(.id = "pebs.attribution.own_sites",
             .rule =
                 "Of several precise events in one buffer, none gets a sample with another's "
                 "instruction or data address.",
             .source = kDrainSource, .remedy = kRecordRemedy, .kind = Kind::kLive,
             .needs = {needs::Pebs()},
             .after = AfterCounting({"pebs.sample.count", "pebs.ip.exact", "pebs.payload.address"}),
             .caught = {RigFault("pebs-wrong-counter")}) {
  const Sampler sampler(check);
  sampler.RequireCounters(2);
  const Traits& traits = sampler.traits();
  const SiteLoop& loop = sampler.loop();
  std::vector<Source> sources{sampler.Loads(), sampler.Stores()};
  // Up to Haswell, an erratum leaves a thread two counters while it counts loads or stores.
  if (traits.names_owner() && !traits.basic_only()) sources.push_back(sampler.Primary());
  const bool addresses = traits.has_eventing_ip() && !traits.basic_only();

  Findings findings;
  for (int order = 0; order < 2 && findings.empty(); ++order) {
    std::vector<Member> members;
    std::uint64_t period = sampler.BatchedPeriod();
    for (const Source& source : sources) {
      members.push_back({source, addresses ? sampler.WithPass(source, period, PERF_SAMPLE_ADDR)
                                           : sampler.Precise(source, period)});
      period = NextPrime(period + period / 8);
    }
    // Enough to cross the threshold.
    const std::vector<Stream> streams = JudgeTogether(check, sampler, members, 180, findings);
    for (std::size_t i = 0; addresses && findings.empty() && i < sources.size(); ++i) {
      if (sources[i].site == &SiteLoop::branch) continue;
      findings = JudgeDataAddresses(streams[i], [&](std::uint64_t pass) {
        return sources[i].site == &SiteLoop::load ? loop.LoadAddress(pass)
                                                  : loop.StoreAddress(pass);
      });
    }
    std::reverse(sources.begin(), sources.end());
  }
  check.Report(findings);
}

PMUVET_CHECK(.id = "pebs.attribution.fixed_counter",
             .rule =
                 "A fixed counter's records and a general counter's each reach their own event.",
             .source = "arch/x86/events/intel/core.c:icl_get_event_constraints",
             .remedy = kRecordRemedy, .kind = Kind::kLive, .needs = {needs::Pebs()},
             .after = AfterCounting({"pebs.sample.count", "pebs.ip.exact"}),
             .caught = {RigFault("pebs-fixed-misnamed")}) {
  const Sampler sampler(check);
  if (!sampler.traits().adaptive()) Skip("fixed counters write records only with adaptive PEBS");
  if (IsGenericDriver(check.core_pmu())) {
    Skip("the generic driver has no rule that puts a precise event on a fixed counter");
  }
  const Source source = sampler.Primary();
  const std::uint64_t period = sampler.BatchedPeriod();
  const std::uint64_t passes = PassesFor(100, period);
  const std::uint64_t instruction_period = NextPrime(period * (SiteLoop::kInstructions + 1));
  // Level 3 is what puts it on fixed counter 0.
  const perf::Attr instructions =
      HardwareEvent(check, PERF_COUNT_HW_INSTRUCTIONS).Sample(instruction_period).Precise(3);
  const perf::Recording recording =
      sampler.Record({sampler.Precise(source, period), instructions}, passes);
  check.Report(sampler.Judge(sampler.StreamOf(source, recording), source, {passes, period}));
  check.Report(sampler.JudgeCount(sampler.StreamOf({"fixed counter 0"}, recording, 1),
                                  {passes * SiteLoop::kInstructions, instruction_period}));
}

// Not behind pebs.counters.all_record, whose counters collide by chance and so share this fault.
PMUVET_CHECK(.id = "pebs.collision.accounted",
             .rule =
                 "When counters overflow together, each event gets its sample; before format 3, "
                 "its sample or a lost-sample record.",
             .source = kDrainSource, .remedy = kRecordRemedy, .kind = Kind::kLive,
             .needs = {needs::Pebs()},
             .after = AfterCounting({"pebs.sample.count", "pebs.ip.exact"}),
             .caught = {RigFault("pebs-collision-names-one")}) {
  const Sampler sampler(check);
  sampler.RequireCounters(2);
  const std::uint64_t period = sampler.BatchedPeriod();
  // A counter with precise distribution drifts away from the others, so two may not be enough.
  const std::size_t copies =
      FreeCounters(sampler.Precise(sampler.Primary(), period), std::min(sampler.counters(), 3U));
  if (copies < 2) Block("other programs' pinned events leave only one counter for PEBS");
  std::vector<Member> members;
  for (std::size_t i = 0; i < copies; ++i) {
    Source source = sampler.Primary();
    source.name = fmt::format("copy {}", i + 1);
    members.push_back({source, sampler.Precise(source, period)});
  }
  Findings findings;
  std::uint64_t samples = 0, lost = 0;
  for (const Stream& stream : JudgeTogether(check, sampler, members, 100, findings)) {
    samples += stream.samples.size();
    lost += stream.lost;
  }
  if (findings.empty()) check.Summarize(fmt::format("{} samples, and {} lost", samples, lost));
  check.Report(findings);
}

PMUVET_CHECK(.id = "pebs.attribution.plain_neighbour",
             .rule = "A non-precise sampler neither disturbs a precise event nor gets its records.",
             .source = kDrainSource, .remedy = kRecordRemedy, .kind = Kind::kLive,
             .needs = {needs::Pebs()},
             .after = AfterCounting({"pebs.sample.count", "pebs.ip.exact"}),
             .caught = {RigFault("pebs-neighbour-triggers")}) {
  constexpr std::uint64_t kInterrupts = 12;
  const Sampler sampler(check);
  const Source source = sampler.Primary();
  const std::uint64_t period = sampler.BatchedPeriod();
  // Records are mostly period + 1 apart, so the neighbour overflows just as one is written, and
  // formats 1 and 2 copy its status bit.
  const std::uint64_t multiple = std::max<std::uint64_t>(sampler.SingleRecordPeriod() / period, 5);
  const std::uint64_t neighbour_period = (multiple + 1) * (period + 1);
  const std::uint64_t passes = PassesFor(kInterrupts, neighbour_period);
  const perf::Recording recording = sampler.Record(
      {sampler.Precise(source, period), sampler.PlainTwin().Sample(neighbour_period)}, passes);
  check.Report(sampler.Judge(sampler.StreamOf(source, recording), source, {passes, period}));
  check.Report(JudgeExactFlag(sampler.StreamOf({"the neighbour"}, recording, 1), false));
}

PMUVET_CHECK(.id = "pebs.layout.changes_mid_run",
             .rule = "An event loses no sample when another makes the records grow, and leaves.",
             .source = "arch/x86/events/intel/ds.c:intel_pmu_pebs_enable", .remedy = kDriverRemedy,
             .kind = Kind::kLive, .needs = {needs::Pebs()},
             .after = AfterCounting({"pebs.sample.count", "pebs.ip.exact",
                                     "pebs.payload.registers"}),
             .caught = {RigFault("pebs-config-late")}) {
  const Sampler sampler(check);
  if (!sampler.traits().adaptive()) Skip("only adaptive records change their size");
  Source stayer = sampler.Primary(), newcomer = stayer;
  stayer.name = "the running event";
  newcomer.name = "the new event";
  const SiteLoop& loop = sampler.loop();
  const SiteLoop earlier_loop = SiteLoopCopy(1);
  const std::uint64_t period = sampler.BatchedPeriod();
  const std::uint64_t passes = PassesFor(30, period);
  const std::uint64_t new_period = NextPrime(period + 10);
  // The kernel would stop the first event, and so drain the buffer, if the second were pinned too
  // or could use fewer counters.
  perf::Recorder basic = Sampler::Open({sampler.Precise(stayer, period)});
  const perf::Attr with_more = sampler.Precise(newcomer, new_period, PERF_SAMPLE_ADDR)
                                   .InterruptRegisters(SiteLoop::kPlanted);
  perf::Recorder large = OpenOrFail(
      perf::Recorder::Open({with_more}, {.ring_bytes = Sampler::kRingBytes}), newcomer.name);
  perf::Recording meanwhile;
  const perf::Recording throughout = RequireUndisturbed(basic.Record([&] {
    earlier_loop.Run(passes);
    meanwhile = large.Record([&] { loop.Run(passes); });
    loop.Run(passes);
  }));
  // These records were written before anything changed, so only the driver can have lost them.
  Findings findings = sampler.JudgeCount(
      StreamOf("the old record size", earlier_loop.code, throughout.records, {}), {passes, period});
  for (Finding& finding : findings) finding.layer = Layer::kKernel;
  if (!findings.empty()) return check.Report(findings);

  const Stream came = sampler.StreamOf(newcomer, RequireUndisturbed(meanwhile));
  Stream stayed = sampler.StreamOf(stayer, throughout);
  // The earlier loop has been judged, and parsing the new event's records is sampled too.
  std::erase_if(stayed.samples, [&](const perf::Sample& sample) {
    return !loop.code.Contains(sample.ip) && !sample.in_kernel();
  });
  findings = sampler.Judge(stayed, stayer, {2 * passes, period, 2});
  if (findings.empty()) findings = sampler.Judge(came, newcomer, {passes, new_period});
  if (findings.empty()) {
    findings = JudgeRegisters(came, &perf::Sample::interrupt_registers, SiteLoop::kPlanted,
                              Layer::kSilicon);
  }
  check.Report(findings);
}

// Two threads take turns on this CPU, each in its own copy of the loop. Returns their ids.
std::array<std::uint32_t, 2> TakeTurns(std::uint64_t turns_each, std::uint64_t passes) {
  std::array<std::uint32_t, 2> tids{};
  std::mutex mutex;
  std::condition_variable changed;
  int turn = 0;
  const auto play = [&](int player) {
    tids.at(player) = gettid();
    const SiteLoop loop = SiteLoopCopy(player);
    // The last turn is idle: records that are drained as a thread exits have no TID any more.
    for (std::uint64_t i = 0; i <= turns_each; ++i) {
      std::unique_lock lock(mutex);
      changed.wait(lock, [&] { return turn == player; });
      if (i < turns_each) loop.Run(passes);
      turn = 1 - player;
      lock.unlock();
      changed.notify_one();
    }
  };
  std::thread second(play, 1);
  play(0);
  second.join();
  return tids;
}

void JudgeTurns(Context& check, bool whole_cpu) {
  constexpr std::uint64_t kTurns = 4;
  constexpr std::uint64_t kLongPeriod = 1009;  // other programs are sampled too
  const Sampler sampler(check);
  const std::uint64_t period = sampler.BatchedPeriod(kLongPeriod);
  const std::uint64_t passes = PassesFor(8, period);
  perf::Attr attr = sampler.Precise(sampler.Primary(), period, PERF_SAMPLE_TID);
  // Between threads that share an inherited event the kernel leaves it running, as it does a
  // CPU-wide one. Only the driver's own hook then drains the buffer.
  attr.raw.inherit = whole_cpu ? 0 : 1;
  std::array<std::uint32_t, 2> tids{};
  const perf::Records records =
      RequireUndisturbed(
          Sampler::Open({attr}, {whole_cpu ? -1 : 0, check.cpu().number}).Record([&] {
            tids = TakeTurns(kTurns, passes);
          }))
          .records;
  const std::uint32_t pid = getpid();
  for (const int player : {0, 1}) {
    Stream stream =
        StreamOf(fmt::format("thread {}", player + 1), SiteLoopCopy(player).code, records, {});
    // Another program may have code at the same addresses.
    std::erase_if(stream.samples, [pid](const perf::Sample& sample) { return sample.pid != pid; });
    Findings findings = JudgeThread(stream, tids.at(player));
    // On a whole CPU, each program that preempts a turn takes a part of a period.
    const std::uint64_t segments = whole_cpu ? 3 * kTurns : kTurns;
    if (findings.empty())
      findings = sampler.JudgeCount(stream, {kTurns * passes, period, segments});
    check.Report(findings);
  }
}

PMUVET_CHECK(.id = "pebs.switch.own_thread",
             .rule =
                 "With an inherited event, each batched sample names the thread that raised it.",
             .source = kSwitchSource, .remedy = kDriverRemedy, .kind = Kind::kLive,
             .needs = {needs::Pebs()}, .after = {"pebs.sample.count"},
             .caught = {RigFault("pebs-stale-record")}) {
  JudgeTurns(check, false);
}

PMUVET_CHECK(.id = "pebs.switch.own_thread_cpu_wide",
             .rule = "With a CPU-wide event, each batched sample names the thread that raised it.",
             .source = kSwitchSource, .remedy = kDriverRemedy, .kind = Kind::kLive,
             .needs = {needs::Pebs(), needs::CpuWide()},
             .after = {"pebs.sample.count", "pebs.switch.own_thread"},
             .caught = {RigFault("pebs-stale-record")}) {
  JudgeTurns(check, true);
}

}  // namespace
}  // namespace pmuvet::pebs
