#include "models/nic/congestion/rate_control.h"

#include "models/nic/congestion/dcqcn.h"
#include "sim/base/named.h"

namespace rnicsim::nic {
namespace {

using NamedRateControl = Named<RateControl, const DcqcnParams&, BitRate>;
constexpr std::array rate_controls{NamedRateControl{"none", nullptr}, NamedRateControl::of<Dcqcn>("dcqcn")};

}  // namespace

void DcqcnParams::describe(Schema& s) {
    constexpr Range<BitRate> any_rate{1_kbps, 1600_Gbps};
    s.field("dcqcn_g", g, {0.0, 1.0}, "The weight of each update of alpha, the estimate of congestion");
    s.field("dcqcn_alpha_period", alpha_period, {1ns, 1s}, "Alpha decays once for each such time without a cut");
    s.field("dcqcn_cut_period", cut_period, {0_ps, 1s}, "The least time between two cuts of the rate");
    s.field("dcqcn_increase_period", increase_period, {1us, 1s}, "The rate rises after this time without a cut");
    s.field("dcqcn_increase_bytes", increase_bytes, {1_KiB, 4_GiB}, "It also rises after this many bytes");
    s.field("dcqcn_recovery_steps", recovery_steps, {0, 255},
            "Rises of fast recovery after a cut. With the next of either kind, the target rises too");
    s.field("dcqcn_additive_step", additive_step, any_rate, "What the target then gains");
    s.field("dcqcn_hyper_step", hyper_step, any_rate,
            "What it gains, and more each time, once both kinds are that far");
    s.field("dcqcn_min_rate", min_rate, any_rate, "No cut goes below this");
    s.flag("dcqcn_clamp_target", clamp_target, "Whether each cut sets the target, or only the first after a rise");
}

std::vector<std::string> rate_control_names() { return names_in(rate_controls); }

std::unique_ptr<RateControl> make_rate_control(const std::string& name, const DcqcnParams& params, BitRate line_rate) {
    const NamedRateControl& row = row_named(rate_controls, name);
    return row.make != nullptr ? row.make(params, line_rate) : nullptr;
}

}  // namespace rnicsim::nic
