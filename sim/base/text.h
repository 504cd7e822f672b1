// Text helpers for reading what users type and for telling them what is wrong with it.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace rnicsim {

/// Something that the user gave is wrong. The message is written for them.
class BadInput : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);
/// Trimmed, and without the quotes around it, if it has a pair.
std::string_view unquoted(std::string_view text);
std::string joined(const std::vector<std::string>& items, std::string_view separator = ", ");

/// The items of `[a, b]`, `{a, b}` or `a, b`, without blanks and quotes.
std::vector<std::string> list_items(std::string_view text);

/// Lower case, trimmed, and with '-' and ' ' as '_': the form in which names of choices are compared.
std::string canonical_name(std::string_view text);

/// The candidate that takes the fewest edits to reach from `text`. There must be at least one.
std::string nearest(std::string_view text, const std::vector<std::string>& candidates);

}  // namespace rnicsim
