#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <nlohmann/json.hpp>
#include <variant>

#include "fixtures/support/cpus.h"
#include "fixtures/support/files.h"
#include "fixtures/support/text.h"
#include "reports/json.h"
#include "reports/json_keys.h"

namespace pmuvet {
namespace {

// Tells the reader how far the parser has come, which nlohmann does only for syntax errors.
struct Cursor {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  reference operator*() const { return **at; }
  Cursor& operator++() {
    ++*at;
    return *this;
  }
  bool operator==(const Cursor& other) const { return *at == *other.at; }

  const char** at;
};

using Texts = std::vector<std::string>;
using TextMap = std::map<std::string, std::string>;
struct Ignored {};
struct FormatNumber {};

// Where the next value goes.
using Slot =
    std::variant<Ignored*, FormatNumber*, std::string*, bool*, double*, std::optional<int>*,
                 Outcome*, Layer*, Profile*, Texts*, TextMap*, std::map<std::string, TextMap>*,
                 Finding*, Findings*, Result*, std::vector<Result>*, MachineFacts*, RunFacts*,
                 HostResults*, std::vector<HostResults>*, Results*>;

template <typename T>
concept IsMap = requires {
  typename T::mapped_type;
};
template <typename T>
concept IsList = std::same_as<T, std::vector<typename T::value_type>>;

template <typename T>
std::string Wanted() {
  if constexpr (std::is_enum_v<T>) return "one of " + Join(AllNames<T>(), ", ");
  if (IsMap<T> || HasKeys<T>) return "an object";
  if (IsList<T>) return "an array";
  if (std::is_same_v<T, std::string>) return "a string";
  if (std::is_same_v<T, bool>) return "true or false";
  return std::is_same_v<T, std::optional<int>> ? "a CPU number" : "a number, not negative";
}

// Without these, a damaged file could read as a smaller, healthy one.
std::vector<std::string_view> RequiredKeys(const Slot& slot) {
  if (std::holds_alternative<Result*>(slot)) return {"id", "outcome"};
  if (std::holds_alternative<HostResults*>(slot)) return {"name", "results"};
  if (std::holds_alternative<Results*>(slot)) return {"format", "hosts"};
  return {};
}

// Fills the structures as the parser goes: a tree of a large pool's results would take gigabytes.
class Reader : public nlohmann::json_sax<nlohmann::json> {
 public:
  Reader(std::string_view text, std::string file, Slot top)
      : text_(text), file_(std::move(file)), at_(text.data()), next_(top) {}

  void Read() {
    if (Trim(text_).empty()) Refuse("the file is empty");
    if (text_.starts_with("\xff\xfe") || text_.starts_with("\xfe\xff")) {
      Refuse("the file is UTF-16; save it as UTF-8");
    }
    const char* end = text_.data() + text_.size();
    nlohmann::json::sax_parse(Cursor{&at_}, Cursor{&end}, this);
    // The parser takes a NUL for the end of its input.
    if (at_ != end) Refuse("binary data follows the results");
  }

  bool null() override {
    const Slot slot = Take();
    const bool optional = std::holds_alternative<std::optional<int>*>(slot) ||
                          (std::holds_alternative<std::string*>(slot) && !IsRequired(key_));
    return optional || Mismatch(slot);
  }
  bool boolean(bool value) override { return Store(Take(), value); }
  bool number_integer(number_integer_t value) override {
    return Number(static_cast<double>(value));
  }
  bool number_unsigned(number_unsigned_t value) override {
    return Number(static_cast<double>(value));
  }
  bool number_float(number_float_t value, const string_t&) override { return Number(value); }
  bool binary(binary_t&) override { return Mismatch(Take()); }

  bool string(string_t& value) override {
    const Slot slot = Take();
    return StoreEnum<Outcome>(slot, value) || StoreEnum<Layer>(slot, value) ||
           StoreEnum<Profile>(slot, value) || Store(slot, value);
  }

  bool start_object(std::size_t) override {
    const Slot slot = Take();
    const auto fits = []<typename T>(T*) { return IsMap<T> || HasKeys<T>; };
    if (std::holds_alternative<HostResults*>(slot)) stated_verdict_.clear();
    return Open(slot, std::visit(fits, slot));
  }

  bool key(string_t& key) override {
    key_ = key;
    Frame& frame = open_.back();
    next_ = std::visit([&](auto* object) { return Member(*object, frame); }, frame.slot);
    return true;
  }

  bool end_object() override {
    const Frame& frame = open_.back();
    if (!frame.missing.empty()) {
      const bool top = std::holds_alternative<Results*>(frame.slot);
      Refuse(fmt::format("{}\"{}\" is missing", top ? "not a pmuvet results file: " : "",
                         frame.missing.back()));
    }
    if (auto* const* host = std::get_if<HostResults*>(&frame.slot)) KeepStatedVerdict(**host);
    if (auto* const* result = std::get_if<Result*>(&frame.slot)) SeparateMeasurements(**result);
    open_.pop_back();
    return true;
  }

  bool start_array(std::size_t) override {
    const Slot slot = Take();
    return Open(slot, std::visit([]<typename T>(T*) { return IsList<T>; }, slot));
  }

  bool end_array() override {
    open_.pop_back();
    return true;
  }

  bool parse_error(std::size_t, const std::string&,
                   const nlohmann::json::exception& error) override {
    if (open_.empty() && key_.empty()) Refuse("not a pmuvet results file: it is not JSON");
    if (open_.empty()) Refuse("more text follows the results; give each file by itself");
    if (at_ == text_.data() + text_.size()) Refuse("the file is cut off");
    std::string_view cause = error.what();
    if (const auto dash = cause.find(" - "); dash != cause.npos) cause.remove_prefix(dash + 3);
    Refuse("invalid JSON: " + Printable(cause.substr(0, std::min(cause.find(';'), kQuoted))));
  }

 private:
  static constexpr std::size_t kQuoted = 100;
  // A result takes far more memory than the bytes that can spell it.
  static constexpr std::size_t kMaxValues = 100'000'000;

  struct Frame {
    Slot slot;
    std::vector<std::string_view> missing;
    unsigned seen = 0;  // a bit for each known key
  };

  [[noreturn]] void Refuse(const std::string& cause) const {
    // The parser may have looked one character ahead, which may be the line's end.
    const char* last = at_ == text_.begin() ? at_ : at_ - 1;
    throw InputError(file_, static_cast<int>(std::count(text_.begin(), last, '\n')) + 1, cause);
  }

  bool Mismatch(const Slot& slot) const {
    if (std::holds_alternative<Ignored*>(slot)) return true;
    if (open_.empty()) Refuse("not a pmuvet results file: it is not a JSON object");
    const bool in_list = std::visit([]<typename T>(T*) { return IsList<T>; }, open_.back().slot);
    Refuse(fmt::format(
        "{} must be {}",
        in_list ? "each item of this array" : '"' + Printable(key_.substr(0, kQuoted)) + '"',
        std::visit([]<typename T>(T*) { return Wanted<T>(); }, slot)));
  }

  bool IsRequired(std::string_view key) const {
    const auto required = RequiredKeys(open_.back().slot);
    return std::find(required.begin(), required.end(), key) != required.end();
  }

  Slot Take() {
    if (open_.empty()) return next_;
    if (++values_ > kMaxValues) Refuse(fmt::format("more than {} values", kMaxValues));
    return std::visit(
        [&]<typename T>(T* parent) -> Slot {
          if constexpr (IsList<T>) return &parent->emplace_back();
          return std::is_same_v<T, Ignored> ? Slot(parent) : next_;
        },
        open_.back().slot);
  }

  bool Open(const Slot& slot, bool fits) {
    if (!fits) Mismatch(slot);
    if (open_.size() == kMaxResultsNesting) {
      Refuse(fmt::format("nested more than {} deep", kMaxResultsNesting));
    }
    open_.push_back({.slot = slot, .missing = RequiredKeys(slot)});
    return true;
  }

  template <typename T>
  Slot Member(T& object, Frame& frame) {
    std::erase(frame.missing, key_);
    Slot slot = &ignored_;
    if constexpr (IsMap<T>) slot = &object[key_];
    if constexpr (HasKeys<T>) {
      unsigned bit = 1;
      ForEachKey(object, [&](std::string_view key, auto& member) {
        bit <<= 1;
        if (key != key_) return;
        if (frame.seen & bit) Refuse(fmt::format("\"{}\" is given twice", key));
        frame.seen |= bit;
        slot = &member;
      });
    }
    if (std::is_same_v<T, Results> && key_ == "format") slot = &format_;
    if (std::is_same_v<T, HostResults> && key_ == "verdict") slot = &stated_verdict_;
    return slot;
  }

  template <typename T>
  bool Store(const Slot& slot, const T& value) const {
    if (!std::holds_alternative<T*>(slot)) return Mismatch(slot);
    *std::get<T*>(slot) = value;
    return true;
  }

  template <typename Enum>
  bool StoreEnum(const Slot& slot, const std::string& name) const {
    if (!std::holds_alternative<Enum*>(slot)) return false;
    const std::optional<Enum> value = FromName<Enum>(name);
    return value && Store(slot, *value);
  }

  bool Number(double value) {
    const Slot slot = Take();
    if (std::holds_alternative<FormatNumber*>(slot)) {
      if (value == kResultsFormat) return true;
      Refuse(fmt::format("this pmuvet reads format {}, and the file is in format {}{}",
                         kResultsFormat, value,
                         value > kResultsFormat ? "; use a newer pmuvet" : ""));
    }
    if (value < 0) return Mismatch(slot);
    if (std::holds_alternative<double*>(slot)) return Store(slot, value);
    if (value >= kMaxCpus || value != static_cast<int>(value)) return Mismatch(slot);
    return Store(slot, std::optional(static_cast<int>(value)));
  }

  // A later pmuvet may have reasons that we do not know. Merging must not turn its host green.
  void KeepStatedVerdict(HostResults& host) const {
    if (stated_verdict_.empty() || stated_verdict_ == Name(Verdict::kConforms)) return;
    if (VerdictOf(host) != Verdict::kConforms) return;
    host.incomplete_because.push_back(
        fmt::format("its file gives the verdict '{}', which no result explains", stated_verdict_));
  }

  std::string_view text_;
  std::string file_;
  const char* at_;
  Slot next_;
  std::vector<Frame> open_;
  std::string key_;
  std::string stated_verdict_;
  std::size_t values_ = 0;
  Ignored ignored_;
  FormatNumber format_;
};

template <typename T>
T Parse(std::string_view text, const std::string& file) {
  T value;
  Reader(text, file, &value).Read();
  return value;
}

}  // namespace

Results ResultsFromJson(std::string_view text, const std::string& file) {
  return Parse<Results>(text, file);
}

Results ReadResultsFile(const std::string& path) {
  return ResultsFromJson(ReadFile(path, kMaxResultsBytes), path);
}

Result ResultFromJson(std::string_view text) { return Parse<Result>(text, "a result"); }

HostResults HostResultsFromJson(std::string_view text) {
  return Parse<HostResults>(text, "a host's results");
}

}  // namespace pmuvet
