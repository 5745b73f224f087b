#include "suites/pebs/oracles.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>
#include <sstream>
#include <utility>

#include "fixtures/support/text.h"

namespace pmuvet::pebs {
namespace {

using perf::Sample;

struct Mismatch {
  std::string expected, observed;
};

// One finding for all the samples that `compare` objects to, with the values of the first. Having
// nothing to compare is a finding too.
template <typename Compare>
Findings JudgeEach(const std::vector<Sample>& samples, const std::string& what, Layer layer,
                   Compare compare) {
  if (samples.empty()) return {{what, "samples to judge", "none", layer}};
  std::optional<Mismatch> first;
  std::size_t wrong = 0;
  for (const Sample& sample : samples) {
    const std::optional<Mismatch> mismatch = compare(sample);
    if (mismatch && wrong++ == 0) first = mismatch;
  }
  if (!first) return {};
  return {{what, first->expected, first->observed, layer,
           fmt::format("in {} of {} samples", wrong, samples.size())}};
}

std::optional<Mismatch> CompareHex(std::uint64_t expected, std::optional<std::uint64_t> observed) {
  if (observed == expected) return std::nullopt;
  return Mismatch{Hex(expected), observed ? Hex(*observed) : "absent"};
}

std::string RegisterName(unsigned number) {
  if (number >= 32) {
    return fmt::format("XMM{} ({} half)", (number - 32) / 2, number % 2 == 0 ? "low" : "high");
  }
  return number == 1 ? "RBX" : number == 6 ? "RBP" : fmt::format("R{}", number - 8);
}

double Real(std::uint64_t value) { return static_cast<double>(value); }

std::vector<std::string> Words(std::string_view line) {
  std::istringstream in{std::string(line)};
  return {std::istream_iterator<std::string>(in), {}};
}

}  // namespace

std::vector<Sample> Stream::InLoop() const {
  std::vector<Sample> inside;
  std::copy_if(samples.begin(), samples.end(), std::back_inserter(inside),
               [this](const Sample& sample) { return code.Contains(sample.ip); });
  return inside;
}

Stream StreamOf(std::string name, CodeRange code, const perf::Records& records,
                std::optional<std::uint64_t> id) {
  Stream stream{std::move(name), code, id ? records.SamplesOf(*id) : records.samples};
  for (const perf::Loss& loss : records.lost_samples) {
    if (!id || loss.id == *id) stream.lost += loss.count;
  }
  stream.switches = records.switches;
  return stream;
}

std::uint64_t PassOf(const Sample& sample) {
  return sample.interrupt_registers.Get(SiteLoop::kPassRegister).value_or(0);
}

Findings JudgeCount(const Stream& stream, const Quota& quota, const Tolerance& delay,
                    const Tolerance& switch_loss) {
  const std::uint64_t in_loop = stream.InLoop().size();
  const std::uint64_t in_kernel = std::ranges::count_if(stream.samples, &Sample::in_kernel);
  const std::uint64_t periods = quota.events / quota.period;
  const std::uint64_t most = periods + quota.segments;
  const std::string detail = fmt::format(
      "{} events at a period of {}; {} more samples skidded into the kernel and {} "
      "were reported lost",
      quota.events, quota.period, in_kernel, stream.lost);

  // A collision is charged to every event that had overflowed, even one whose own record follows.
  const std::uint64_t most_lost = quota.rival_records == 0 ? 0 : most + quota.rival_records;
  if (stream.lost > most_lost) {
    return {{"lost samples of " + stream.name, fmt::format("at most {}", most_lost),
             std::to_string(stream.lost), Layer::kKernel, detail}};
  }
  Finding miss{"samples of " + stream.name, fmt::format("about {}", periods),
               std::to_string(in_loop), Layer::kSilicon, detail};
  if (in_loop > most) return {miss};

  const double silent = std::ceil(quota.silent_share * Real(most + quota.rival_records));
  const auto least_delay = [&](double excused_share) {
    const double excused =
        std::min(Real(stream.restarts), std::floor(excused_share * Real(periods)));
    const double cuts = std::max(Real(quota.segments), excused + 1);
    const double accounted = Real(in_loop + in_kernel + stream.lost) + cuts + silent;
    return std::max(Real(quota.events) / accounted - Real(quota.period), 0.0);
  };
  Findings findings;
  delay.Hold(least_delay(switch_loss.bound), std::move(miss), findings);
  if (!findings.empty() && switch_loss.provisional &&
      least_delay(switch_loss.gross) <= delay.bound) {
    findings.front().unconfirmed = true;
  }
  return findings;
}

Findings JudgeSite(const Stream& stream, std::uint64_t ip, const Tolerance& strays) {
  const std::vector<Sample> inside = stream.InLoop();
  const auto place = [&](std::uint64_t address) {
    return fmt::format("loop+{:#x}", address - stream.code.begin);
  };
  Findings findings = JudgeEach(inside, "IP of " + stream.name, Layer::kSilicon,
                                [&](const Sample& sample) -> std::optional<Mismatch> {
                                  if (sample.ip == ip) return std::nullopt;
                                  return Mismatch{place(ip), place(sample.ip)};
                                });
  const std::size_t outside = stream.samples.size() - inside.size();
  strays.Hold(Real(outside),
              {fmt::format("samples of {} outside the loop", stream.name),
               fmt::format("at most {}", strays.bound), std::to_string(outside), Layer::kSilicon},
              findings);
  return findings;
}

Findings JudgeExactFlag(const Stream& stream, bool exact) {
  return JudgeEach(stream.samples, "EXACT_IP of " + stream.name, Layer::kKernel,
                   [&](const Sample& sample) -> std::optional<Mismatch> {
                     if (sample.exact_ip() == exact) return std::nullopt;
                     return exact ? Mismatch{"set", "clear"} : Mismatch{"clear", "set"};
                   });
}

std::vector<double> Spacings(const Stream& stream) {
  std::vector<double> spacings;
  const Sample* previous = nullptr;
  for (const Sample& sample : stream.samples) {
    if (!stream.code.Contains(sample.ip)) continue;
    // The buffer is drained after the record of the switch out, and before that of the switch in.
    const auto between = [&](const perf::Switch& change) {
      return !change.out() && previous->sequence < change.sequence &&
             change.sequence < sample.sequence;
    };
    if (previous != nullptr &&
        std::none_of(stream.switches.begin(), stream.switches.end(), between)) {
      const auto periods = static_cast<double>(&sample - previous);
      spacings.push_back((Real(PassOf(sample)) - Real(PassOf(*previous))) / periods);
    }
    previous = &sample;
  }
  return spacings;
}

Findings JudgeNoGap(const Stream& stream, std::uint64_t period, const Tolerance& delay) {
  const std::vector<double> spacings = Spacings(stream);
  const std::string what = "events between samples of " + stream.name;
  if (spacings.empty()) return {{what, "samples to judge", "none"}};
  const auto error = [period](double spacing) { return std::abs(spacing - Real(period)); };
  const auto worst = std::max_element(spacings.begin(), spacings.end(),
                                      [&](double a, double b) { return error(a) < error(b); });
  const auto wrong = std::count_if(spacings.begin(), spacings.end(),
                                   [&](double spacing) { return error(spacing) > delay.bound; });
  Findings findings;
  delay.Hold(error(*worst),
             {what, fmt::format("about {}", period), fmt::format("{:.0f}", *worst), Layer::kSilicon,
              fmt::format("at spacing {}; {} of {} are off", worst - spacings.begin() + 1, wrong,
                          spacings.size())},
             findings);
  return findings;
}

Findings JudgeExactSpacing(const Stream& stream, std::uint64_t period) {
  std::vector<double> spacings = Spacings(stream);
  const std::string what = "median of events between samples of " + stream.name;
  if (spacings.empty()) return {{what, "samples to judge", "none"}};
  // The median, as an interrupt counts as one more branch.
  std::sort(spacings.begin(), spacings.end());
  const double median = spacings[spacings.size() / 2];
  if (median == Real(period)) return {};
  return {{what, std::to_string(period), fmt::format("{:g}", median)}};
}

Findings JudgeDataAddresses(const Stream& stream,
                            const std::function<std::uint64_t(std::uint64_t pass)>& address_of) {
  return JudgeEach(
      stream.InLoop(), "data address of " + stream.name, Layer::kSilicon,
      [&](const Sample& sample) { return CompareHex(address_of(PassOf(sample)), sample.address); });
}

Findings JudgeRegisters(const Stream& stream, perf::RegisterSet Sample::*set, std::uint64_t mask,
                        Layer layer) {
  std::vector<std::string> names;
  Findings findings;
  const std::vector<Sample> inside = stream.InLoop();
  const std::string what = set == &Sample::user_registers ? "user registers" : "registers";
  for (std::uint64_t left = mask; left != 0; left &= left - 1) {
    const unsigned number = std::countr_zero(left);
    Findings of_one = JudgeEach(inside, what, layer, [&](const Sample& sample) {
      return CompareHex(SiteLoop::PlantedValue(number), (sample.*set).Get(number));
    });
    if (of_one.empty()) continue;
    names.push_back(RegisterName(number));
    if (findings.empty()) findings = std::move(of_one);
  }
  if (!findings.empty() && !inside.empty()) {
    findings[0].detail =
        fmt::format("{} {}; wrong in all: {}", names[0], findings[0].detail, Join(names, ", "));
  }
  return findings;
}

Findings JudgeBranches(const Stream& stream, const CodeRange& other,
                       const Tolerance& foreign_share) {
  const std::vector<Sample> inside = stream.InLoop();
  const std::string what = "newest branch of " + stream.name;
  const auto newest_in = [](const CodeRange& code, const Sample& sample) {
    return !sample.branches.empty() && code.Contains(sample.branches.front().from);
  };
  Findings findings = JudgeEach(inside, what, Layer::kSilicon,
                                [&](const Sample& sample) -> std::optional<Mismatch> {
                                  if (!newest_in(other, sample)) return std::nullopt;
                                  return Mismatch{"in its own loop", "in the other loop"};
                                });
  if (!findings.empty()) return findings;
  const std::size_t own = std::count_if(inside.begin(), inside.end(), [&](const Sample& sample) {
    return newest_in(stream.code, sample);
  });
  foreign_share.Hold(1 - Real(own) / Real(inside.size()),
                     {what, "in its own loop, for most samples",
                      fmt::format("so for {} of {}", own, inside.size())},
                     findings);
  return findings;
}

Findings JudgeThread(const Stream& stream, std::uint32_t tid) {
  return JudgeEach(stream.InLoop(), "TID of " + stream.name, Layer::kKernel,
                   [tid](const Sample& sample) -> std::optional<Mismatch> {
                     if (sample.tid == tid) return std::nullopt;
                     return Mismatch{std::to_string(tid), std::to_string(sample.tid)};
                   });
}

Findings JudgeTimeOrder(const Stream& stream) {
  std::uint64_t last = 0;
  return JudgeEach(stream.samples, "order of the times of " + stream.name, Layer::kSilicon,
                   [&](const Sample& sample) -> std::optional<Mismatch> {
                     const std::uint64_t before = std::exchange(last, sample.time);
                     if (sample.time > before) return std::nullopt;
                     return Mismatch{fmt::format("after {}", before), std::to_string(sample.time)};
                   });
}

Findings JudgeTimes(const Stream& stream, const std::vector<Interval>& segments,
                    const Tolerance& error) {
  Findings findings = JudgeTimeOrder(stream);
  std::int64_t worst = 0;
  for (const Sample& sample : stream.InLoop()) {
    const std::uint64_t segment = PassOf(sample) >> kSegmentShift;
    if (segment >= segments.size()) return {{"RCX", "a pass of the loop", Hex(PassOf(sample))}};
    const auto [begin, end] = segments[segment];
    const auto off = static_cast<std::int64_t>(
        sample.time - std::clamp(sample.time, begin, std::max(begin, end)));
    if (std::abs(off) > std::abs(worst)) worst = off;
  }
  error.Hold(static_cast<double>(worst),
             {"time of " + stream.name, "while its pass ran",
              fmt::format("{} ns {}", std::abs(worst), worst < 0 ? "earlier" : "later")},
             findings);
  return findings;
}

Findings JudgeSnapshots(const Stream& stream, const Tolerance& error) {
  const std::vector<Sample> inside = stream.InLoop();
  Finding worst{"instructions between snapshots", "samples to judge", "none"};
  if (inside.size() < 2) return {worst};
  double worst_share = 0;
  for (std::size_t i = 1; i < inside.size(); ++i) {
    const std::uint64_t ran = (PassOf(inside[i]) - PassOf(inside[i - 1])) * SiteLoop::kInstructions;
    const auto counted =
        static_cast<std::int64_t>(inside[i].reading.count(1) - inside[i - 1].reading.count(1));
    const double share =
        std::abs(static_cast<double>(counted) - Real(ran)) / std::max(Real(ran), 1.0);
    if (share <= worst_share) continue;
    worst_share = share;
    worst = {worst.what, std::to_string(ran), std::to_string(counted), Layer::kSilicon,
             fmt::format("after sample {} of {}", i, inside.size())};
  }
  Findings findings;
  error.Hold(worst_share, std::move(worst), findings);
  return findings;
}

Findings JudgeBatch(const std::string& what, std::uint64_t batch, BatchSize expected) {
  if (expected.least <= batch && batch <= expected.most) return {};
  return {{what, fmt::format("{} to {}", expected.least, expected.most), std::to_string(batch),
           Layer::kSilicon,
           batch == 0 ? "the buffer filled, and no interrupt came"
                      : "another program's precise event on this CPU would explain it too"}};
}

Findings JudgeLiveCounts(const std::vector<TwinCounts>& reads, std::uint64_t period,
                         const Tolerance& delay) {
  Findings findings;
  TwinCounts before;
  for (std::size_t i = 0; i < reads.size(); before = reads[i++]) {
    const auto [precise, plain] = reads[i];
    const std::string which = fmt::format("read {} of {}", i + 1, reads.size());
    Finding miss{"count of a running precise event", fmt::format("about {}", plain),
                 std::to_string(precise), Layer::kKernel};
    const bool stands_still = precise == before.precise && plain > before.plain + period / 8;
    const bool wrapped = precise > plain + (std::uint64_t{1} << 31);
    if (precise < before.precise || stands_still || wrapped) {
      miss.detail = which + (wrapped        ? " is off by the counter's range"
                             : stands_still ? " repeats the count before it"
                                            : " is below the count before it");
      return {miss};
    }
    miss.layer = Layer::kSilicon;
    miss.detail = which;
    const std::uint64_t records = plain / period;
    Findings of_this;
    delay.Hold((Real(plain) - Real(precise)) / Real(records + 1), miss, of_this);
    const bool outranks =
        !of_this.empty() &&
        (findings.empty() || (findings[0].unconfirmed && !of_this[0].unconfirmed));
    if (outranks) findings = of_this;
  }
  return findings;
}

std::optional<std::uint64_t> ParsePmiCount(const std::string& interrupts, int cpu) {
  const std::vector<std::string_view> lines = Split(interrupts, '\n');
  if (lines.empty()) return std::nullopt;
  // Only online CPUs have a column.
  const std::vector<std::string> names = Words(lines.front());
  const auto name = std::find(names.begin(), names.end(), fmt::format("CPU{}", cpu));
  if (name == names.end()) return std::nullopt;
  const std::size_t column = name - names.begin() + 1;
  for (const std::string_view line : lines) {
    if (!Trim(line).starts_with("PMI:")) continue;
    const std::vector<std::string> words = Words(line);
    if (column < words.size()) return ParseDigits(words[column], 10);
  }
  return std::nullopt;
}

}  // namespace pmuvet::pebs
