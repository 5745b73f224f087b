#include <algorithm>
#include <set>
#include <string_view>

#include "fixtures/support/text.h"
#include "runners/pool/clush.h"

namespace pmuvet {

bool IsSafeToRepeat(const std::string& option) {
  for (const std::string_view name : {"--fanout=", "-f", "--connect_timeout=", "-t"}) {
    if (option.starts_with(name) && option.size() > name.size() &&
        option.find_first_not_of("0123456789.", name.size()) == std::string::npos) {
      return true;
    }
  }
  return false;
}

std::string WithoutPrivateOptions(std::string text, const std::vector<std::string>& options) {
  constexpr const char* kSeparators = " \t=,:;@'\"()[]";
  constexpr std::size_t kShortestSecret = 4;
  std::set<std::string> secrets;
  for (const std::string& option : options) {
    if (IsSafeToRepeat(option)) continue;
    for (std::size_t at = 0, end = 0; at < option.size(); at = end + 1) {
      end = std::min(option.find_first_of(kSeparators, at), option.size());
      // Short flags run into their values, as in -o-F/path.
      std::string word = Lower(option.substr(at, end - at));
      for (secrets.insert(word); word.starts_with('-'); secrets.insert(word)) word.erase(0, 2);
    }
  }
  // ssh quotes some in lower case.
  const std::string lower = Lower(text);
  for (const std::string& secret : secrets) {
    if (secret.size() < kShortestSecret) continue;
    for (std::size_t at = 0; (at = lower.find(secret, at)) != std::string::npos; ++at) {
      text.replace(at, secret.size(), secret.size(), '*');
    }
  }
  return text;
}

}  // namespace pmuvet
