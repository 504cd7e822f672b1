// The readers of traffic under seeded damage. RNICSIM_SEEDS=N gives each N files instead of a few thousand.
#include <cstdlib>

#include "sim/base/printable.h"
#include "testbenches/workloads/traffic/formats/size_cdf.h"
#include "testbenches/workloads/traffic/provision.h"
#include "tests/support/catch.h"
#include "tests/workloads/traffic_text.h"

namespace rnicsim::traffic {
namespace {

std::string damaged(std::string text, Random& random) {
    static const std::vector<std::string> words{"0",
                                                "1",
                                                "7",
                                                "8",
                                                "-1",
                                                "65536",
                                                "4294967296",
                                                "1099511627776",
                                                "18446744073709551616",
                                                "86400",
                                                "1e308",
                                                "1e-5000",
                                                "nan",
                                                "inf",
                                                "0.5",
                                                "86400000000000",
                                                "",
                                                "\n",
                                                "\r\n",
                                                "\r",
                                                "#",
                                                "//",
                                                "/*",
                                                "*/",
                                                "{",
                                                "}",
                                                ":",
                                                "->",
                                                "trigger",
                                                "barrier",
                                                "multishot",
                                                "oneshot",
                                                "start",
                                                "size",
                                                "requires",
                                                "irequires",
                                                "calc",
                                                "recv",
                                                "send",
                                                "tag",
                                                "cpu",
                                                "rank",
                                                "a",
                                                "b",
                                                "\xff",
                                                "\x1b",
                                                {'\0'},
                                                std::string(5000, '1')};
    for (std::uint64_t changes = 1 + random.below(3); changes > 0 && !text.empty(); --changes) {
        const std::size_t at = random.below(text.size());
        const auto around = [&](const char* ends) {
            const std::size_t first = at == 0 ? 0 : text.find_last_of(ends, at - 1) + 1;
            return std::pair{first, std::min(text.find_first_of(ends, at), text.size()) - first};
        };
        const auto [word, word_length] = around(" \n");
        const auto [line, line_length] = around("\n");
        switch (random.below(8)) {
            case 0: text[at] = static_cast<char>(random.below(256)); break;
            case 1: text.resize(at); break;
            case 2: text.erase(line, line_length); break;
            case 3:
                text.insert(text.rfind('\n', random.below(text.size())) + 1, text.substr(line, line_length) + '\n');
                break;
            case 4: text.insert(at, words[random.below(words.size())]); break;
            case 5: text.replace(word, word_length, std::to_string(random.below(4))); break;
            default: text.replace(word, word_length, words[random.below(words.size())]);
        }
    }
    return text;
}

bool has_sound_flows(const Source& source) {
    const Forecast forecast{source, {std::vector(hosts_in_tests, 1_Mbps), 10us}};
    const Provision provision{forecast, 1_MiB};
    return provision.bundles.size() <= forecast.routes.size() &&
           std::ranges::all_of(forecast.routes, [](const auto& each) {
               const auto& [route, demand] = each;
               return std::max(route.from, route.to) < hosts_in_tests && route.priority < 8 && demand.smallest >= 0_B &&
                      demand.largest <= largest_flow && demand.qps >= 1 && demand.qps <= demand.flows;
           });
}

/// Each damaged file either is sound, or is refused by one of its lines in words that a terminal can show.
void fuzz(const std::string& sample, const std::function<bool(const std::string&)>& is_sound) {
    const char* wanted = std::getenv("RNICSIM_SEEDS");
    const std::uint64_t seeds = wanted != nullptr ? std::stoull(wanted) : 5000;
    REQUIRE(is_sound(sample));
    std::uint64_t refused = 0;
    for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
        Random random{seed, "damage"};
        const std::string text = damaged(sample, random);
        CAPTURE(seed, printable(text));
        bool holds = false;
        try {
            holds = is_sound(text);
        } catch (const BadInput& error) {
            const std::string message = error.what();
            const long line = message.starts_with("f:") ? std::strtol(message.c_str() + 2, nullptr, 10) : 0;
            holds = line >= 1 && line <= std::ranges::count(text, '\n') + 1 && printable(message) == message &&
                    message.size() < 300;
            UNSCOPED_INFO(message);
            ++refused;
        }
        REQUIRE(holds);
    }
    CHECK((refused > seeds / 4 && refused < seeds - seeds / 200));
}

bool is_sound_file(const std::string& text) { return has_sound_flows(source_in(text)); }

TEST_CASE("a damaged flow list is read or refused by its line", "[traffic][fuzz]") {
    fuzz("3\n0 1 3 100 2000 2\n1 2 3 100 70000 2.5\n2 0 0 200 1 2.5\nThe end.\n", is_sound_file);
    fuzz("2\r\n0 1 3 2000 0\r\n1 0 3 70000 0.000001\r\n", is_sound_file);
}

TEST_CASE("a damaged matrix is read or refused by its line", "[traffic][fuzz]") {
    fuzz(
        "# flows\nNodes 4\nConnections 4\nTriggers 3\n0->1 id 1 start 2 size 9 send_done_trigger 1 recv_done_trigger "
        "2\n"
        "1->2 id 2 trigger 1 size 70000 send_done_trigger 3\n2->3 trigger 2 size 1 send_done_trigger 3 prio 2000000\n"
        "3->0 trigger 3 size 5\ntrigger id 1 oneshot\ntrigger id 2 multishot\ntrigger id 3 barrier count 2",
        is_sound_file);
}

TEST_CASE("a damaged GOAL schedule is read or refused by its line", "[traffic][fuzz]") {
    fuzz(
        "num_ranks 3\n// ranks\nrank 0 {\na: send 8b to 1 tag 1\nb: calc 100 cpu 1\nc: recv 70000b from -1 tag -1\n"
        "c requires b\nb irequires a\n}\n/* one\nmore */\nrank 1 {\na: recv 8b from 0 tag 1 cpu 0 nic 0\n"
        "b: send 70000b to 0\nb requires a\nsend 0b to 1\n}\n",
        is_sound_file);
}

TEST_CASE("a damaged distribution is read or refused by its line", "[traffic][fuzz]") {
    fuzz("0 0\n100 10.5\n101 40\n5000 99\n70000 100", [](const std::string& text) {
        const SizeCdf sizes{lines_of(text)};
        const Time duration{static_cast<std::int64_t>(std::min(1e3 * sizes.mean(), 1e15))};
        return sizes.mean() >= 1 &&
               has_sound_flows(source_of({sizes, 1, duration, {{0, 100_Gbps}, {1, 100_Gbps}}, 1, "t"}));
    });
}

}  // namespace
}  // namespace rnicsim::traffic
