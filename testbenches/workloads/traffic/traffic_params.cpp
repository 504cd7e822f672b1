#include "testbenches/workloads/traffic/traffic_params.h"

#include "testbenches/workloads/common_params.h"

namespace rnicsim::traffic {
namespace {

void describe_path(Schema& s, std::string_view key, std::string& path, std::string_view description) {
    s.add(
        key, description, "a file, or none", true,
        [&path](std::string_view text) { path = text == "none" ? "" : text; }, [&path] { return path; });
}

void describe_bins(Schema& s, std::vector<Bytes>& bins) {
    constexpr std::size_t most = 64;
    const auto set = [&bins](std::string_view text) {
        bins.clear();
        for (const std::string& item : list_items(text)) {
            bins.push_back(Schema::read<Bytes>(item, {1_B, largest_flow}));
        }
        if (bins.empty() || bins.size() > most ||
            std::ranges::adjacent_find(bins, std::greater_equal{}) != bins.end()) {
            throw BadInput{"is no such list"};
        }
    };
    const auto get = [&bins] {
        std::vector<std::string> items(bins.size());
        std::ranges::transform(bins, items.begin(), [](Bytes size) { return toml_string(to_text(size)); });
        return '[' + joined(items) + ']';
    };
    s.add("size_bins", "The largest flow of each group in the results by size. Larger flows make up one more group",
          fmt::format("a list of 1 to {} rising sizes", most), false, set, get);
}

}  // namespace

void TrafficParams::describe(Schema& s) {
    describe_name(s, name, "The traffic's name in results, in --set and in NAME.flows.csv. Required");
    describe_path(s, "file", file,
                  "A flow list of HPCC or ConWeave, an htsim connection matrix or a GOAL schedule. A relative path "
                  "starts at the scenario's folder. Either this or traffic.cdf is required");
    describe_path(s, "cdf", cdf,
                  "A file of flow sizes and their cumulative percentages, from which flows between random hosts are "
                  "drawn. It needs traffic.load and traffic.duration");
    s.field("load", load, {1e-6, 1.0},
            "With traffic.cdf, the payload that each host offers, as a share of its link's rate");
    s.field("duration", duration, any_duration,
            "With traffic.cdf, the time for which flows start. The run lasts until they end");
    describe_hosts(s, "hosts", hosts,
                   "The hosts that flows are drawn among, or that the numbers of a matrix or the ranks of a schedule "
                   "stand for, in their order. If not given, all");
    s.choice("start_unit", start_unit, {"none", "ps", "ns", "us"},
             "The unit of start in an htsim matrix: us for uet-htsim, ps for Broadcom's. Required if a start is not 0");
    s.field("origin", origin, {0_ps, latest_start},
            "The time in the file at which traffic starts. If not given, a flow list's first start, or a matrix's 0");
    s.field("warmup", warmup, {0_ps, latest_start},
            "Flows that start within this time are left out of the traffic's results, but not of its files");
    s.field(
        "window", window, {4_KiB, 256_MiB},
        "The most bytes that a flow has posted and not yet completed. If not given, 1MiB, or twice what the longest "
        "way holds if that is more");
    s.field("qps", qps, {1, Forecast::most_qps},
            "QPs that are connected from each sender to each of its receivers. If not given, as many as the flows are "
            "expected to need at once");
    describe_bins(s, size_bins);
    s.choice("fct_format", fct_format, {"auto", "hpcc", "conweave"},
             "How fct.txt names hosts: by address in hex (hpcc) or by node id (conweave). With auto, as ConWeave does "
             "for its own lists, and else as HPCC does");
    connections.describe(s, "the priority group of a flow list selects it, and other traffic has 0");
    describe_rules(s);
}

void TrafficParams::describe_rules(Schema& s) {
    constexpr std::size_t longest_name = 200;
    s.require(
        {"name"},
        [this] {
            return name.size() <= longest_name && name.find_first_of(std::string_view{"/\0", 2}) == std::string::npos;
        },
        fmt::format("the name begins that of a file; allowed: up to {} bytes, without a slash", longest_name));
    s.require(
        {"file", "cdf"}, [this] { return file.empty() != cdf.empty(); },
        "traffic needs either file or cdf, and not both");
    s.require(
        {"cdf"}, [this] { return cdf.empty() || (load && duration); },
        R"(needs load, such as 0.5, and duration, such as "10ms")");
    s.require(
        {"load", "duration"}, [this] { return file.empty() || (!load && !duration); },
        "load and duration go with cdf; a file has its own flows");
    s.require(
        {"cdf", "hosts"}, [this] { return cdf.empty() || hosts.size() >= 2; },
        "flows are drawn among at least two hosts");
    s.require(
        {"warmup", "duration"}, [this] { return warmup < duration.value_or(never); },
        "warmup must be shorter than duration");
}

}  // namespace rnicsim::traffic
