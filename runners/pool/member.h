#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "reports/results.h"

namespace pmuvet {

inline constexpr const char* kLostHostCase = "pool.host.finished";

// One host of a pool, and what it has sent so far.
class Member {
 public:
  explicit Member(std::string name) : name_(std::move(name)) {}

  // True if the line is the agent's.
  bool Receive(std::string_view line);
  // Says why no results will come. It changes nothing once they have.
  void Lose(const std::string& why) { why_lost_ = why; }

  bool finished() const { return results_.has_value(); }

  // Its results; or an error that says why there are none, with those that its journal holds.
  HostResults Results() const;

 private:
  std::string name_;
  std::string journal_;
  std::optional<HostResults> results_;
  std::string why_lost_ = "the pool has not finished";
};

}  // namespace pmuvet
