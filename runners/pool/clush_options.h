#pragma once

#include <string>
#include <vector>

// A --clush-option can hold a password, a key's path or a bastion's name, and reports are passed
// around.
namespace pmuvet {

// Whether it only sets a number, such as the fan-out.
bool IsSafeToRepeat(const std::string& option);

// `text` without the words of the other options, which clush and ssh quote in their complaints.
std::string WithoutPrivateOptions(std::string text, const std::vector<std::string>& options);

}  // namespace pmuvet
