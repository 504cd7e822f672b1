#include "testbenches/workloads/traffic/formats/flow_list.h"

#include <utility>

namespace rnicsim::traffic {
namespace {

class FlowList final : public Schedule {
public:
    FlowList(Lines lines, ReadingOptions options) : lines_{std::move(lines)}, options_{std::move(options)} {
        if (!lines_.next() || lines_.words().size() != 1) {
            lines_.refuse("a flow list begins with a line that has only the number of flows");
        }
        count_line_ = lines_.number();
        count_ = lines_.whole(lines_.words().front(), "the number of flows", UINT32_MAX);
        if (count_ == 0) {
            lines_.refuse("the list declares no flows");
        }
        read_next();
    }

    [[nodiscard]] Time next_due() const override { return next_ ? next_->start : never; }
    std::optional<Transfer> take(Time now) override {
        if (next_due() > now) {
            return std::nullopt;
        }
        const std::optional<Transfer> flow = std::exchange(next_, std::nullopt);
        read_next();
        return flow;
    }

    [[nodiscard]] Format format() const { return columns_ == with_port ? Format::hpcc : Format::conweave; }
    [[nodiscard]] Time origin() const { return options_.origin.value(); }

private:
    static constexpr std::size_t with_port = 6;

    /// HPCC's generator writes the true count over an estimate. If that had a digit more, its last one stays.
    [[nodiscard]] bool has_left_over_digit() const {
        return count_ / 10 == read_ && std::to_string(read_).front() >= '5';
    }

    void read_next() {
        if (read_ == count_) {
            return;
        }
        if (lines_.next()) {
            next_ = parse(lines_.words());
        } else if (!has_left_over_digit()) {
            lines_.refuse_line(count_line_,
                               fmt::format("declares {} flows, but the file ends after {}", count_, read_));
        }
    }

    [[nodiscard]] unsigned host_in(std::string_view word, std::string_view what) const {
        const std::uint64_t node = lines_.whole(word, what, UINT32_MAX);
        const std::optional<unsigned> host = options_.host_of_node(node);
        if (!host) {
            lines_.refuse("{} is node {}, which is no host of this scenario; see hosts, or fabric.file", what, node);
        }
        return *host;
    }

    Transfer parse(const std::vector<std::string_view>& words) {
        if (read_ == 0 && words.size() != with_port && words.size() != with_port - 1) {
            lines_.refuse(
                "has {} words; allowed: source, destination, priority group, port, bytes and start (HPCC), or the "
                "same without the port (ConWeave), with blanks between them",
                words.size());
        }
        if (read_ > 0 && words.size() != columns_) {
            lines_.refuse("has {} words, but should be flow {} of {}, with {} words like the first", words.size(),
                          read_ + 1, count_, columns_);
        }
        columns_ = words.size();
        Transfer flow{
            .id = ++read_, .from = host_in(words[0], "the source"), .to = host_in(words[1], "the destination")};
        flow.priority = static_cast<std::uint8_t>(lines_.whole(words[2], "the priority group", 7));
        if (columns_ == with_port) {
            flow.port = static_cast<std::uint16_t>(lines_.whole(words[3], "the port", UINT16_MAX));
        }
        flow.size = Bytes{lines_.whole(words[columns_ - 2], "the size", largest_flow.count())};
        const Time start = lines_.time(words.back(), "the start in seconds", 1s, latest_start);
        if (start < std::exchange(last_start_, start)) {
            lines_.refuse("the flow starts before the one above it; sort the list by its last column");
        }
        options_.origin = options_.origin.value_or(start);
        flow.start = since_origin(lines_, start, *options_.origin);
        return flow;
    }

    Lines lines_;
    ReadingOptions options_;
    std::uint64_t count_line_ = 0;
    std::uint64_t count_ = 0;
    std::uint64_t read_ = 0;
    std::size_t columns_ = 0;
    Time last_start_{};
    std::optional<Transfer> next_;
};

}  // namespace

Source read_flow_list(const std::function<Lines()>& open, const ReadingOptions& options) {
    const FlowList first{open(), options};
    return {first.format(), [open, options] { return std::make_unique<FlowList>(open(), options); }, first.origin()};
}

}  // namespace rnicsim::traffic
