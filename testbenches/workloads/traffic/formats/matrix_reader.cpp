#include <algorithm>
#include <array>
#include <set>

#include "testbenches/workloads/traffic/formats/matrix.h"

namespace rnicsim::traffic {
namespace {

constexpr std::array<std::string_view, 4> matrix_headings{"nodes", "connections", "triggers", "failures"};

class MatrixReader {
public:
    MatrixReader(Lines lines, const ReadingOptions& options) : lines_{std::move(lines)}, options_{options} {}

    Matrix read() {
        matrix_.file = lines_.name();
        while (lines_.next()) {
            const std::string first = lower_case(lines_.words().front());
            if (first.find("->") != std::string::npos) {
                read_connection();
            } else if (first == "trigger") {
                read_trigger();
            } else if (is_matrix_heading(first)) {
                read_heading(first);
            } else if (first == "failure") {
                lines_.refuse("a failure line is not modelled; take a link down with a [[fault]] in the scenario");
            } else {
                lines_.refuse("{} begins no line of a matrix; allowed: Nodes, Connections, Triggers, FROM->TO, trigger",
                              shown(lines_.words().front()));
            }
        }
        if (matrix_.connections.empty()) {
            lines_.refuse("the matrix ends without a connection");
        }
        check_count("connections", matrix_.connections.size());
        check_count("triggers", matrix_.triggers.size());
        check_count("failures", 0);
        link_triggers();
        return std::move(matrix_);
    }

private:
    struct Declared {
        std::uint64_t count = 0;
        std::uint64_t line = 0;
    };

    void read_heading(const std::string& heading) {
        const auto& words = lines_.words();
        if (words.size() != 2 || declared_.contains(heading)) {
            lines_.refuse("{} must come once, with one number", shown(words[0]));
        }
        declared_[heading] = {lines_.whole(words[1], "the number of " + heading, UINT32_MAX), lines_.number()};
    }

    void check_count(const std::string& heading, std::size_t found) const {
        if (const auto declared = declared_.find(heading);
            declared != declared_.end() && declared->second.count != found) {
            lines_.refuse_line(declared->second.line, fmt::format("declares {} {}, but the file has {}",
                                                                  declared->second.count, heading, found));
        }
    }

    [[nodiscard]] std::uint64_t id_in(std::string_view word, std::string_view what) const {
        const std::uint64_t id = lines_.whole(word, what, UINT32_MAX);
        if (id == 0) {
            lines_.refuse("{} is 0, but ids count from 1", what);
        }
        return id;
    }

    [[nodiscard]] Time start_in(std::string_view word) const {
        const Time unit = options_.start_unit.value_or(1_ps);
        if (!options_.start_unit && lines_.real(word, "start", latest_start.count()) != 0) {
            lines_.refuse(
                "start {} has no unit: uet-htsim reads microseconds, and Broadcom's htsim picoseconds; set "
                "traffic.start_unit to \"us\" or \"ps\"",
                word);
        }
        return since_origin(lines_, lines_.time(word, "start", unit, latest_start), options_.origin.value_or(Time{}));
    }

    void read_pair(Matrix::Connection& connection, std::string_view key, std::string_view value) {
        if (key == "size") {
            connection.flow.size = Bytes{lines_.whole(value, "size", largest_flow.count())};
        } else if (key == "start") {
            connection.flow.start = start_in(value);
        } else if (key == "id") {
            connection.flow.id = id_in(value, "id");
        } else if (key == "trigger") {
            connection.trigger = id_in(value, key);
        } else if (key == "send_done_trigger") {
            connection.on_sent = id_in(value, key);
        } else if (key == "recv_done_trigger") {
            connection.on_received = id_in(value, key);
            connection.flow.tells_receiver = true;
        } else if (key != "prio") {
            lines_.refuse(
                "{} is no key of a connection; allowed: size, start, id, trigger, send_done_trigger, "
                "recv_done_trigger, prio",
                shown(key));
        }
    }

    void read_connection() {
        constexpr std::uint64_t usual_prio = 2'000'000;
        if (!declared_.contains("nodes") || !declared_.contains("connections")) {
            lines_.refuse("the lines Nodes and Connections must come before the first connection");
        }
        const auto& words = lines_.words();
        const std::size_t arrow = words[0].find("->");
        const std::uint64_t nodes = declared_.at("nodes").count;
        const std::size_t index = matrix_.connections.size();
        Matrix::Connection connection{
            {index, index + 1, host_of_number(lines_, words[0].substr(0, arrow), nodes, options_),
             host_of_number(lines_, words[0].substr(arrow + 2), nodes, options_)},
            lines_.number()};
        std::set<std::string> keys;
        std::uint64_t prio = usual_prio;
        for (std::size_t at = 1; at < words.size(); at += 2) {
            const std::string key = lower_case(words[at]);
            if (key == "msg") {
                lines_.refuse(
                    "msg, for several messages on one connection, is not modelled; give each a flow of its own");
            }
            if (at + 1 == words.size() || !keys.insert(key).second) {
                lines_.refuse("{} must come once, with a value", shown(words[at]));
            }
            read_pair(connection, key, words[at + 1]);
            prio = key == "prio" ? lines_.whole(words[at + 1], key, UINT32_MAX) : prio;
        }
        if (prio != prio_.value_or(prio)) {
            lines_.refuse("prio, by which a receiver prefers some flows, is not modelled; allowed: the same for all");
        }
        prio_ = prio;
        if (connection.flow.size == 0_B) {
            lines_.refuse("a connection without a size, or with size 0, never ends, which is not modelled");
        }
        if (keys.contains("start") == keys.contains("trigger")) {
            lines_.refuse("a connection needs either start or trigger, and not both");
        }
        matrix_.connections.push_back(connection);
    }

    void read_trigger() {
        using Kind = Matrix::Trigger::Kind;
        const auto& words = lines_.words();
        const auto is = [&](std::size_t at, std::string_view word) { return lower_case(words[at]) == word; };
        Matrix::Trigger trigger;
        if (words.size() == 6 && is(1, "id") && is(3, "barrier") && is(4, "count")) {
            trigger = {Kind::barrier, lines_.whole(words[5], "count", UINT32_MAX)};
        } else if (words.size() == 4 && is(1, "id") && (is(3, "oneshot") || is(3, "multishot"))) {
            trigger.kind = is(3, "oneshot") ? Kind::oneshot : Kind::multishot;
        } else {
            lines_.refuse("is no trigger; allowed: trigger id N, and then oneshot, multishot or barrier count K");
        }
        if (trigger.count == 0) {
            lines_.refuse("a barrier's count must be at least 1");
        }
        if (!matrix_.triggers.emplace(id_in(words[2], "id"), trigger).second) {
            lines_.refuse("another trigger has the id {}", words[2]);
        }
    }

    void link_triggers() {
        std::set<std::uint64_t> activated;
        for (const Matrix::Connection& connection : matrix_.connections) {
            for (const std::uint64_t id : {connection.trigger, connection.on_sent, connection.on_received}) {
                if (id != 0 && !matrix_.triggers.contains(id)) {
                    lines_.refuse_line(connection.line, fmt::format("no line defines trigger {}", id));
                }
            }
            for (const std::uint64_t id : {connection.on_sent, connection.on_received}) {
                if (id != 0 && !activated.insert(id).second &&
                    matrix_.triggers.at(id).kind == Matrix::Trigger::Kind::oneshot) {
                    lines_.refuse_line(connection.line,
                                       fmt::format("trigger {} is a oneshot, and is activated a second time", id));
                }
            }
            if (connection.trigger != 0) {
                matrix_.triggers.at(connection.trigger).waiting.push_back(connection.flow.key);
            }
        }
    }

    Lines lines_;
    const ReadingOptions& options_;
    Matrix matrix_;
    std::map<std::string, Declared> declared_;
    std::optional<std::uint64_t> prio_;
};

}  // namespace

bool is_matrix_heading(std::string_view word) { return std::ranges::count(matrix_headings, word) > 0; }

Matrix read_matrix(Lines lines, const ReadingOptions& options) {
    return MatrixReader{std::move(lines), options}.read();
}

}  // namespace rnicsim::traffic
