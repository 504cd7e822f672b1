#include "testbenches/workloads/support/lines.h"

#include <charconv>
#include <cmath>
#include <filesystem>
#include <fstream>

#include "sim/base/printable.h"

namespace rnicsim {

void split_words(std::string_view text, std::vector<std::string_view>& words) {
    constexpr std::string_view blanks = " \t\r\f\v";
    for (std::size_t first = 0; (first = text.find_first_not_of(blanks, first)) != std::string_view::npos;) {
        first += words.emplace_back(text.substr(first, text.find_first_of(blanks, first) - first)).size();
    }
}

std::string shown(std::string_view word) {
    constexpr std::size_t most = 40;
    std::string text;
    // No word of these formats has other than ASCII, and a blank that only looks like one must show.
    for (const char letter : word.substr(0, most)) {
        text += (letter & 0x80) != 0 ? fmt::format("\\x{:02X}", letter & 0xff) : std::string{letter};
    }
    return fmt::format("\"{}{}\"", printable(text), word.size() > most ? "..." : "");
}

Lines Lines::of_file(const std::string& path) {
    // It is read more than once, which a pipe would not allow.
    if (std::error_code error; !std::filesystem::is_regular_file(path, error)) {
        throw BadInput{fmt::format("{}: {}", path, error ? error.message() : "is not a regular file")};
    }
    auto file = std::make_unique<std::ifstream>(path, std::ios::binary);
    if (!*file) {
        throw BadInput{fmt::format("{}: cannot be read: {}", path, std::generic_category().message(errno))};
    }
    return {path, std::move(file)};
}

bool Lines::next(std::string_view comment_marks) {
    words_.clear();
    while (words_.empty()) {
        text_->getline(buffer_.data(), std::ssize(buffer_));
        const auto length = static_cast<std::size_t>(text_->gcount());
        if (length == 0 && !text_->bad()) {
            return false;
        }
        ++number_;
        line_ = {buffer_.data(), text_->good() ? length - 1 : length};
        if (line_.find('\0') != std::string_view::npos) {
            refuse("has a zero byte, so it is binary, compressed or UTF-16; allowed: plain text");
        }
        if (text_->fail()) {
            refuse("{}", text_->bad() ? "cannot be read" : fmt::format("is longer than {} bytes", longest_line));
        }
        if (constexpr std::string_view mark = "\xef\xbb\xbf"; number_ == 1 && line_.starts_with(mark)) {
            line_.remove_prefix(mark.size());
        }
        if (trimmed(line_).find('\r') != std::string_view::npos) {
            refuse("has a carriage return within it; allowed: lines that end in LF or CRLF");
        }
        split_words(line_.substr(0, line_.find_first_of(comment_marks)), words_);
    }
    return true;
}

void Lines::refuse_line(std::uint64_t line, std::string_view problem) const {
    throw BadInput{fmt::format("{}:{}: {}", name_, std::max<std::uint64_t>(line, 1), problem)};
}

std::uint64_t Lines::whole(std::string_view word, std::string_view what, std::uint64_t most) const {
    // Scripts print whole numbers so. More decimals could be thousands.
    const std::string_view digits = word.ends_with(".0") ? word.substr(0, word.size() - 2) : word;
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    if (error == std::errc::invalid_argument || end != digits.end()) {
        refuse("{} is {}; allowed: a whole number, in digits only", what, shown(word));
    }
    if (error != std::errc{} || value > most) {
        refuse("{} is {}; allowed: 0 to {}", what, shown(word), most);
    }
    return value;
}

long double Lines::real(std::string_view word, std::string_view what, long double most) const {
    long double value = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
    if (error == std::errc::invalid_argument || end != word.end()) {
        refuse("{} is {}; allowed: a number, with a point before any decimals", what, shown(word));
    }
    if (error != std::errc{} || std::isnan(value) || value < 0 || value > most) {
        refuse("{} is {}; allowed: 0 to {:.0f}", what, shown(word), static_cast<double>(most));
    }
    return value;
}

Time Lines::time(std::string_view word, std::string_view what, Time unit, Time most) const {
    const auto units = static_cast<long double>(most / unit);
    return Time{std::llround(real(word, what, units) * static_cast<long double>(unit.count()))};
}

}  // namespace rnicsim
