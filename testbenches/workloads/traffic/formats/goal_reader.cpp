#include <algorithm>
#include <map>
#include <set>

#include "testbenches/workloads/traffic/formats/goal.h"

namespace rnicsim::traffic {
namespace {

class GoalReader {
public:
    GoalReader(Lines lines, const ReadingOptions& options) : lines_{std::move(lines)}, options_{options} {}

    Goal read() {
        goal_.file = lines_.name();
        while (lines_.next("")) {
            if (lines_.number() > UINT32_MAX) {
                lines_.refuse("the schedule has too many lines");
            }
            for (split_line(); at_ < words_.size();) {
                read_statement();
            }
        }
        if (comment_line_ || host_) {
            lines_.refuse_line(comment_line_.value_or(rank_line_), comment_line_
                                                                       ? "the comment that begins here has no end"
                                                                       : "the rank that begins here has no }");
        }
        if (goal_.operations.empty()) {
            lines_.refuse("the schedule ends without an operation");
        }
        std::sort(goal_.dependencies.begin(), goal_.dependencies.end());
        return std::move(goal_);
    }

private:
    using Kind = Goal::Operation::Kind;

    /// Leaves out comments, and makes each mark a word.
    void split_line() {
        code_.clear();
        for (std::string_view rest = lines_.text(); !rest.empty();) {
            const bool is_code = !comment_line_;
            if (is_code && (rest.starts_with("//") || rest.starts_with('#'))) {
                break;
            }
            if (rest.starts_with(is_code ? "/*" : "*/")) {
                comment_line_ = is_code ? std::optional{lines_.number()} : std::nullopt;
                code_ += ' ';
                rest.remove_prefix(2);
                continue;
            }
            if (const char letter = rest.front(); is_code) {
                code_ += letter == ':' || letter == '{' || letter == '}' ? std::string{' ', letter, ' '}
                                                                         : std::string{letter};
            }
            rest.remove_prefix(1);
        }
        words_.clear();
        split_words(code_, words_);
        at_ = 0;
    }

    std::string_view take(std::string_view what) {
        if (at_ == words_.size()) {
            lines_.refuse("the line ends before {}", what);
        }
        return words_[at_++];
    }
    bool skip(std::string_view word) {
        const bool is_next = at_ < words_.size() && words_[at_] == word;
        at_ += is_next ? 1 : 0;
        return is_next;
    }
    void expect(std::string_view word) {
        if (const std::string_view found = take(shown(word)); found != word) {
            lines_.refuse("has {} in place of {}", shown(found), shown(word));
        }
    }

    void read_statement() {
        if (!ranks_) {
            expect("num_ranks");
            ranks_ = lines_.whole(take("the number of ranks"), "the number of ranks", UINT32_MAX);
        } else if (!host_) {
            begin_rank();
        } else if (!is_open_) {
            expect("{");
            is_open_ = true;
        } else if (skip("}")) {
            host_.reset();
            is_open_ = false;
            labels_.clear();
        } else {
            read_in_rank();
        }
    }

    void begin_rank() {
        expect("rank");
        const std::string_view rank = take("the rank's number");
        host_ = host_of_number(lines_, rank, *ranks_, options_);
        rank_line_ = lines_.number();
        if (!seen_.insert(*host_).second) {
            lines_.refuse("rank {} comes a second time", rank);
        }
    }

    [[nodiscard]] std::uint32_t labelled(std::string_view label) const {
        const auto found = labels_.find(label);
        if (found == labels_.end()) {
            lines_.refuse("no operation above it in this rank has the label {}", shown(label));
        }
        return found->second;
    }

    void read_in_rank() {
        const std::string_view first = take("a statement");
        if (const bool needs_end = skip("requires"); needs_end || skip("irequires")) {
            goal_.dependencies.push_back({labelled(take("a label")), needs_end, labelled(first)});
        } else if (!skip(":")) {
            read_operation(first);
        } else if (labels_.emplace(first, goal_.operations.size()).second) {
            read_operation(take("the operation"));
        } else {
            lines_.refuse("another operation of this rank has the label {}", shown(first));
        }
        if (at_ < words_.size() && words_[at_] != "}") {
            lines_.refuse("{} is left over after the statement", shown(words_[at_]));
        }
    }

    void read_operation(std::string_view name) {
        Goal::Operation operation{.line = static_cast<std::uint32_t>(lines_.number()),
                                  .host = static_cast<std::uint16_t>(*host_)};
        if (name == "calc") {
            operation.amount = lines_.time(take("the time"), "the time in ns", 1ns, latest_start).count();
        } else if (name == "send" || name == "recv") {
            operation.kind = name == "send" ? Kind::send : Kind::receive;
            read_message(operation);
        } else {
            lines_.refuse("{} is no operation; allowed: send, recv, calc, A requires B, A irequires B", shown(name));
        }
        if (skip("cpu")) {
            operation.cpu = static_cast<std::uint8_t>(lines_.whole(take("the cpu"), "cpu", UINT8_MAX));
        }
        if (skip("nic") && lines_.whole(take("the nic"), "nic", UINT8_MAX) != 0) {
            lines_.refuse("a second NIC in a host is not modelled; allowed: nic 0");
        }
        goal_.operations.push_back(operation);
    }

    void read_message(Goal::Operation& operation) {
        const bool receives = operation.kind == Kind::receive;
        std::string_view size = take("the size");
        const bool has_unit = size.ends_with('b');
        size.remove_suffix(has_unit ? 1 : 0);
        operation.amount = static_cast<std::int64_t>(lines_.whole(size, "the size", largest_flow.count()));
        if (!has_unit) {
            expect("b");
        }
        expect(receives ? "from" : "to");
        operation.peer = static_cast<std::int16_t>(
            receives && skip("-1") ? Goal::any : host_of_number(lines_, take("the other rank"), *ranks_, options_));
        if (skip("tag")) {
            operation.tag = receives && skip("-1")
                                ? Goal::any
                                : static_cast<std::int64_t>(lines_.whole(take("the tag"), "tag", INT64_MAX));
        }
    }

    Lines lines_;
    const ReadingOptions& options_;
    Goal goal_;
    std::string code_;
    std::vector<std::string_view> words_;
    std::size_t at_ = 0;
    std::optional<std::uint64_t> comment_line_;  ///< Where the comment began that the reader is in.
    std::optional<std::uint64_t> ranks_;
    std::optional<unsigned> host_;  ///< Of the rank that the reader is in.
    std::uint64_t rank_line_ = 0;
    bool is_open_ = false;
    std::set<unsigned> seen_;
    std::map<std::string, std::uint32_t, std::less<>> labels_;
};

}  // namespace

Goal read_goal(Lines lines, const ReadingOptions& options) { return GoalReader{std::move(lines), options}.read(); }

}  // namespace rnicsim::traffic
