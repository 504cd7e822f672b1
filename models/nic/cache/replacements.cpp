#include "models/nic/blocks/cache_replacement.h"

namespace rnicsim::nic {
namespace {

class LeastRecentlyUsed final : public CacheReplacement {
public:
    void filled(std::uint32_t slot, const LineContent& /*content*/) override { used(slot); }

    void used(std::uint32_t slot) override {
        const std::uint32_t node = slot + 1;
        if (node == ring_[0].older) {
            return;
        }
        if (node == ring_.size()) {
            ring_.push_back({node, node});
        }
        ring_[ring_[node].older].newer = ring_[node].newer;
        ring_[ring_[node].newer].older = ring_[node].older;
        ring_[node] = {ring_[0].older, 0};
        ring_[ring_[0].older].newer = node;
        ring_[0].older = node;
    }

    std::uint32_t victim(std::uint32_t /*slots*/, const LineContent& /*incoming*/) override {
        return ring_[0].newer - 1;
    }

private:
    struct Links {
        std::uint32_t older = 0;
        std::uint32_t newer = 0;
    };

    std::vector<Links> ring_{1};  ///< Node 0 lies between the newest and the oldest.
};

class AnyAtRandom final : public CacheReplacement {
public:
    explicit AnyAtRandom(const BlockContext& context) : random_{context.random()} {}

    void filled(std::uint32_t /*slot*/, const LineContent& /*content*/) override {}
    void used(std::uint32_t /*slot*/) override {}
    std::uint32_t victim(std::uint32_t slots, const LineContent& /*incoming*/) override {
        return static_cast<std::uint32_t>(random_.below(slots));
    }

private:
    Random random_;
};

}  // namespace

Registry& CacheReplacement::registry() {
    static Registry all{"cache replacement", {block_type<LeastRecentlyUsed>("lru"), block_type<AnyAtRandom>("random")}};
    return all;
}

}  // namespace rnicsim::nic
