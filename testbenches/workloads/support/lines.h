#pragma once

#include <fmt/core.h>

#include <istream>
#include <memory>
#include <vector>

#include "sim/base/text.h"
#include "sim/base/units.h"

namespace rnicsim {

/// Reads a text file a line at a time, as words, and refuses it by file and line. Everything throws BadInput.
class Lines {
public:
    static constexpr std::size_t longest_line = 32767;

    /// `name` is for messages.
    Lines(std::string name, std::unique_ptr<std::istream> text) : name_{std::move(name)}, text_{std::move(text)} {}
    static Lines of_file(const std::string& path);

    /// Goes to the next line that has words before any of the `comment_marks`. False at the end of the file.
    bool next(std::string_view comment_marks = "#");
    /// These are valid until `next`.
    [[nodiscard]] const std::vector<std::string_view>& words() const { return words_; }
    [[nodiscard]] std::string_view text() const { return line_; }

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] std::uint64_t number() const { return number_; }

    template <class... Values>
    [[noreturn]] void refuse(fmt::format_string<Values...> problem, Values&&... values) const {
        refuse_line(number_, fmt::format(problem, std::forward<Values>(values)...));
    }
    [[noreturn]] void refuse_line(std::uint64_t line, std::string_view problem) const;

    /// `what` names the word in messages, as in "the size".
    [[nodiscard]] std::uint64_t whole(std::string_view word, std::string_view what, std::uint64_t most) const;
    /// From 0 to `most`, perhaps with decimals or an exponent.
    [[nodiscard]] long double real(std::string_view word, std::string_view what, long double most) const;
    /// A number of units, to the nearest picosecond.
    [[nodiscard]] Time time(std::string_view word, std::string_view what, Time unit, Time most) const;

private:
    std::string name_;
    std::unique_ptr<std::istream> text_;
    std::vector<char> buffer_ = std::vector<char>(longest_line + 1);
    std::string_view line_;
    std::vector<std::string_view> words_;
    std::uint64_t number_ = 0;
};

/// Appends what blanks separate.
void split_words(std::string_view text, std::vector<std::string_view>& words);
/// A word of the user's, cut short and in quotes, for a message.
std::string shown(std::string_view word);

}  // namespace rnicsim
