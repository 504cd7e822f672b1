// The built-in values of `switch.routing`.
#include "models/fabric/routing_policy.h"

namespace rnicsim::fabric {
namespace {

class Ecmp final : public RoutingPolicy {
public:
    std::size_t choose(const RoutedFrame& frame, const NextHops& hops) override {
        return frame.flow_hash % hops.size();
    }
};

/// Takes the port at which the frame would leave first, by what is queued there.
class Adaptive final : public RoutingPolicy {
public:
    struct Params {
        Time flowlet_gap{};

        void describe(Schema& s) {
            s.field("flowlet_gap", flowlet_gap, {0_ps, 1s},
                    "With adaptive routing, a flow keeps its port until it has sent nothing for this long. With 0, "
                    "each packet chooses anew");
        }
    };

    Adaptive(const Context& context, const Params& params) : gap_{params.flowlet_gap}, random_{context.random()} {}

    std::size_t choose(const RoutedFrame& frame, const NextHops& hops) override {
        if (gap_ == Time{}) {
            return least_loaded(hops);
        }
        flowlets_.resize(flowlet_entries);
        Flowlet& flowlet = flowlets_[frame.flow_hash % flowlet_entries];
        std::size_t index = 0;
        while (index < hops.size() && hops[index].port != flowlet.port) {
            ++index;
        }
        if (frame.now >= flowlet.ends || index == hops.size() || !hops[index].is_up) {
            index = least_loaded(hops);
        }
        flowlet = {hops[index].port, frame.now + gap_};
        return index;
    }

private:
    struct Flowlet {
        std::uint32_t port = 0;
        Time ends{};
    };
    static constexpr std::size_t flowlet_entries = 4096;

    /// Ties are broken at random, so that switches with empty queues do not all choose alike.
    std::size_t least_loaded(const NextHops& hops) {
        std::size_t best = 0;
        std::tuple<bool, bool, Time> least{true, true, never};
        for (std::size_t index = 0, ties = 0; index < hops.size(); ++index) {
            const NextHop hop = hops[index];
            if (const std::tuple load{!hop.is_up, hop.is_paused, hop.queued / hop.rate}; load < least) {
                least = load;
                best = index;
                ties = 1;
            } else if (load == least && random_.below(++ties) == 0) {
                best = index;
            }
        }
        return best;
    }

    Time gap_;
    Random random_;
    std::vector<Flowlet> flowlets_;
};

}  // namespace

Registry& routing_policies() {
    static Registry all{"routing policy", {block_type<Ecmp>("ecmp"), block_type<Adaptive>("adaptive")}};
    return all;
}

}  // namespace rnicsim::fabric
