#include "testbenches/workloads/traffic/formats/reading.h"

#include "sim/base/quantity_text.h"
#include "testbenches/workloads/traffic/formats/flow_list.h"
#include "testbenches/workloads/traffic/formats/goal.h"
#include "testbenches/workloads/traffic/formats/matrix.h"

namespace rnicsim::traffic {

Time since_origin(const Lines& lines, Time start, Time origin) {
    if (start < origin) {
        lines.refuse("the flow starts at {}, before traffic.origin, which is {}", to_text(start), to_text(origin));
    }
    return start - origin;
}

unsigned host_of_number(const Lines& lines, std::string_view word, std::uint64_t count, const ReadingOptions& options) {
    const std::uint64_t number = lines.whole(word, "the number of a host", UINT32_MAX);
    if (number >= count) {
        lines.refuse("there is no host {}, since the file declares {}, which count from 0", number, count);
    }
    if (number >= options.hosts.size()) {
        lines.refuse("there is no host {}, since the traffic has {} hosts; the file is for hosts = {}", number,
                     options.hosts.size(), count);
    }
    return options.hosts[number];
}

Source read_source(const std::function<Lines()>& open, const ReadingOptions& options) {
    Lines lines = open();
    if (!lines.next()) {
        lines.refuse("the file is empty");
    }
    const std::string first = lower_case(lines.words().front());
    if (first == "num_ranks" || first == "rank" || first.starts_with("//") || first.starts_with("/*")) {
        return source_of(read_goal(open(), options));
    }
    if (is_matrix_heading(first) || first.find("->") != std::string::npos) {
        return source_of(read_matrix(open(), options), options);
    }
    const std::size_t words = lines.words().size();
    if (first.find_first_not_of("0123456789") != std::string::npos) {
        lines.refuse(
            "{} begins no known format; allowed: the number of flows of an HPCC or ConWeave list, the Nodes of an "
            "htsim matrix, or the num_ranks of a GOAL schedule",
            shown(lines.words().front()));
    }
    if (words == 2 || words == 3) {
        lines.refuse("a flow list begins with one number, and this looks like {}",
                     words == 2 ? "a distribution of sizes, which goes in traffic.cdf"
                                : "a topology, which goes in fabric.file");
    }
    return read_flow_list(open, options);
}

}  // namespace rnicsim::traffic
