// The built-in values of `nic.congestion_control`.
#include "models/nic/congestion/dcqcn.h"
#include "models/nic/congestion/hpcc.h"
#include "models/nic/congestion/nscc.h"
#include "models/nic/congestion/swift.h"

namespace rnicsim::nic {
namespace {

class NoCongestionControl final : public CongestionControl {
public:
    std::unique_ptr<RateControl> open(const QpInfo& /*qp*/) override { return nullptr; }
};

}  // namespace

Registry& RateControl::registry() {
    static Registry all{"congestion control",
                        {block_type<NoCongestionControl>("none"), block_type<Dcqcn>("dcqcn"), block_type<Hpcc>("hpcc"),
                         block_type<Swift>("swift"), block_type<Nscc>("nscc")}};
    return all;
}

}  // namespace rnicsim::nic
