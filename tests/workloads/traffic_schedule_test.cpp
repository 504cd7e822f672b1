// What the readers of traffic make of their files, and when the flows then start.
#include <map>

#include "testbenches/workloads/traffic/formats/size_cdf.h"
#include "tests/support/catch.h"
#include "tests/workloads/traffic_text.h"

namespace rnicsim::traffic {
namespace {

using Starts = std::map<std::uint64_t, std::int64_t>;

/// The start of each flow by its id, in microseconds, if a flow is posted after 1, received after 7 and sent after 10.
Starts starts_in(const std::string& text) {
    const auto schedule = source_in(text).play();
    std::multimap<Time, std::function<void(Time)>> events;
    Starts starts;
    for (Time now{}; now != never;
         now = std::min(schedule->next_due(), events.empty() ? never : events.begin()->first)) {
        while (!events.empty() && events.begin()->first <= now) {
            events.extract(events.begin()).mapped()(now);
        }
        while (const auto flow = schedule->take(now)) {
            starts[flow->id] = flow->start / 1us;
            events.emplace(now + 1us, [&, flow](Time at) { schedule->on_posted(*flow, at); });
            events.emplace(now + 10us, [&, flow](Time at) { schedule->on_sent(*flow, at); });
            if (flow->tells_receiver) {
                events.emplace(now + 7us, [&, flow](Time at) { schedule->on_received(*flow, at); });
            }
        }
    }
    CHECK(schedule->stuck().empty());
    return starts;
}

TEST_CASE("a flow list is read in either dialect, up to its count", "[traffic]") {
    const Source hpcc = source_in(
        "\xef\xbb\xbf"
        "2 \r\n1 2 3 200 5000000000 2\r\n\r\n4\t0 0 100 0 2.000000001\r\n9 9 9\r\nProse.");
    CHECK((hpcc.format == Format::hpcc && hpcc.origin == 2s));
    const auto flows = hpcc.play();
    const Transfer first = flows->take({}).value();
    CHECK(std::tuple{first.from, first.to, first.priority, first.port, first.size} ==
          std::tuple{1, 2, 3, 200, 5'000'000'000_B});
    CHECK((!flows->take(999_ps) && flows->take(1ns)->from == 4 && flows->next_due() == never));

    const Source conweave = source_in("1\n1 2 3 200 0.5");
    CHECK((conweave.format == Format::conweave && conweave.play()->take({})->size == 200_B));
}

TEST_CASE("a count with a digit left over from the generator's estimate is no error", "[traffic]") {
    std::string flows;
    for (int flow = 0; flow < 9; ++flow) {
        flows += "0 1 3 100 1000 2\n";
    }
    CHECK(starts_in("91 \n" + flows).size() == 9);
    CHECK_THROWS_WITH(starts_in("10\n" + flows), "f:1: declares 10 flows, but the file ends after 9");
}

TEST_CASE("the three kinds of trigger start their flows", "[traffic]") {
    CHECK(starts_in(R"(Nodes 4
Connections 8
Triggers 3
trigger id 3 barrier count 2
0->1 id 1 start 5 size 1 send_done_trigger 1 recv_done_trigger 2
1->2 id 2 trigger 1 size 1 send_done_trigger 3
1->3 id 3 trigger 1 size 1
2->0 id 4 trigger 2 size 1 send_done_trigger 2
2->1 id 5 trigger 2 size 1 send_done_trigger 3 recv_done_trigger 2
3->0 id 6 trigger 3 size 1
3->1 id 7 trigger 3 size 1
3->2 id 8 start 1.0 size 1
trigger id 1 oneshot
trigger id 2 multishot)") == Starts{{1, 5}, {2, 15}, {3, 15}, {4, 12}, {5, 22}, {6, 32}, {7, 32}, {8, 1}});
}

TEST_CASE("in GOAL a small send ends once it is posted, and a large one waits for its receive", "[traffic]") {
    CHECK(starts_in(R"(num_ranks 2
rank 0 {
a: send 65535b to 1 tag 1
b: send 65536b to 1 tag 2
c: send 1b to 1 tag 3
d: send 1b to 1 tag 4
e: send 1b to 1 tag 5
c requires a
d requires b
e irequires b
}
rank 1 { /* a comment
# */ late: calc 100000 // and another
r: recv 65536 b from 0 tag 2 cpu 1 nic 0
r requires late
})") == Starts{{3, 0}, {4, 100}, {5, 1}, {6, 110}, {7, 0}});
}

TEST_CASE("in GOAL one CPU computes one thing at a time", "[traffic]") {
    CHECK(starts_in(R"(num_ranks 2
rank 0 {
a: calc 20000
b: calc 30000
c: calc 40000 cpu 1
send 1b to 1
d: send 1b to 1 cpu 2
d requires c
})") == Starts{{6, 50}, {7, 40}});
}

TEST_CASE("in GOAL a receive takes the first message that fits its source and tag", "[traffic]") {
    CHECK(starts_in(R"(num_ranks 3
rank 0 {
a: recv 1b from 2 tag -1
b: recv 1b from -1 tag 6
c: recv 1b from -1 tag -1
x: send 1b to 1
y: send 1b to 1
z: send 1b to 1
x requires a
y requires b
z requires c
}
rank 1 {
send 1b to 0 tag 5
w: calc 20000 cpu 1
s: send 1b to 0 tag 6
s requires w
}
rank 2 {
calc 40000
send 1b to 0 tag 6
})") == Starts{{6, 47}, {7, 27}, {8, 7}, {14, 0}, {16, 20}, {21, 40}});
}

TEST_CASE("drawn flows have the sizes and the load that were asked for", "[traffic]") {
    const SizeCdf sizes{lines_of("0 0\n1000 50\n1000 75\n9000 100")};
    CHECK(sizes.mean() == 250 + 250 + 1250);
    CHECK(SizeCdf{lines_of("0 0\n1000 0.5\n1000 0.75\n9e3 1")}.mean() == sizes.mean());
    const auto flows = source_of({sizes, 0.5, 2ms, {{1, 100_Gbps}, {4, 25_Gbps}, {5, 100_Gbps}}, 1, "t"}).play();
    std::map<std::pair<unsigned, unsigned>, double> gbps;
    double count = 0;
    double on_the_step = 0;
    while (const auto flow = flows->take(2ms)) {
        gbps[{flow->from, flow->to}] += 8 * static_cast<double>(flow->size.count()) / 2e6;
        on_the_step += flow->size == 1000_B ? 1 : 0;
        ++count;
    }
    CHECK(std::abs(on_the_step / count - 0.25) < 0.02);
    CHECK(gbps.size() == 6);
    for (const auto& [pair, rate] : gbps) {
        CHECK(std::abs(rate / (pair.first == 4 ? 6.25 : 25) - 1) < 0.15);
    }
}

}  // namespace
}  // namespace rnicsim::traffic
