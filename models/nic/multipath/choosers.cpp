// The built-in values of `nic.multipath`, after those of Ultra Ethernet's simulator.
#include <boost/circular_buffer.hpp>

#include "models/nic/blocks/multipath.h"

namespace rnicsim::nic {
namespace {

void describe_paths(Schema& s, std::uint16_t& paths, std::string_view description) {
    s.one_of<std::uint16_t>("paths", paths, {2, 4, 8, 16, 32, 64, 128, 256, 1024, 4096, PathChooser::most_paths},
                            description);
}

class OnePath final : public Multipath {
public:
    std::unique_ptr<PathChooser> open(const QpInfo& /*qp*/) override { return nullptr; }
};

/// Takes every path once in each round, in an order that changes.
class Spray final : public Multipath {
public:
    struct Params {
        std::uint16_t paths = 256;

        void describe(Schema& s) { describe_paths(s, paths, "How many UDP source ports a QP sprays its packets over"); }
    };

    Spray(const BlockContext& context, const Params& params) : paths_{params.paths}, random_{context.random()} {}

    std::unique_ptr<PathChooser> open(const QpInfo& /*qp*/) override { return std::make_unique<Rounds>(*this); }

private:
    class Rounds final : public PathChooser {
    public:
        explicit Rounds(Spray& owner) : owner_{owner} {}

        std::uint16_t next(Time /*now*/) override {
            const std::uint64_t step = sent_++ % owner_.paths_;
            mask_ = step == 0 ? owner_.random_.below(owner_.paths_) : mask_;
            return static_cast<std::uint16_t>(step ^ mask_);
        }

    private:
        Spray& owner_;
        std::uint64_t sent_ = 0;
        std::uint64_t mask_ = 0;
    };

    std::uint16_t paths_;
    Random random_;
};

/// Recycled entropy packet spraying: a path that has brought a packet through unmarked is used once more. Others are
/// drawn at random, except for a while after a timeout, which may mean that some are broken.
class Reps final : public Multipath {
public:
    struct Params {
        std::uint16_t paths = 256;
        std::uint32_t ring = 8;
        Time freeze = 10ms;

        void describe(Schema& s) {
            describe_paths(s, paths, "How many UDP source ports REPS draws from");
            s.field("ring", ring, {1, 1024}, "How many good paths REPS remembers for each QP");
            s.field("freeze", freeze, {0_ps, 1000s},
                    "After a timeout, REPS keeps to the paths that it remembers for this long");
        }
    };

    Reps(const BlockContext& context, const Params& params) : params_{params}, random_{context.random()} {}

    std::unique_ptr<PathChooser> open(const QpInfo& /*qp*/) override { return std::make_unique<Recycler>(*this); }

private:
    class Recycler final : public PathChooser {
    public:
        explicit Recycler(Reps& owner) : owner_{owner}, good_{owner.params_.ring} {}

        std::uint16_t next(Time now) override {
            if (frozen_until_ && now >= *frozen_until_) {
                frozen_until_.reset();
                good_.clear();
                unused_ = 0;
                to_explore_ = explored_after_freeze;
            }
            if (to_explore_ > 0) {
                --to_explore_;
            } else if (unused_ > 0) {
                return good_[good_.size() - unused_--];
            } else if (frozen_until_ && !good_.empty()) {
                return good_[cycled_++ % good_.size()];
            }
            return static_cast<std::uint16_t>(owner_.random_.below(owner_.params_.paths));
        }

        void on_news(Time now, std::uint16_t path, PathNews news) override {
            if (news == PathNews::clear) {
                good_.push_back(path);
                unused_ = std::min(unused_ + 1, good_.size());
            } else if (news == PathNews::timed_out) {
                // Its own last paths may be the broken ones, and to cycle through only those would never end.
                if (std::exchange(has_timed_out_, true)) {
                    good_.clear();
                    unused_ = 0;
                }
                frozen_until_ = frozen_until_.value_or(now + owner_.params_.freeze);
                return;
            }
            has_timed_out_ = false;
        }

    private:
        static constexpr unsigned explored_after_freeze = 16;

        Reps& owner_;
        boost::circular_buffer<std::uint16_t> good_;
        std::size_t unused_ = 0;  ///< The newest so many of `good_`.
        std::size_t cycled_ = 0;
        unsigned to_explore_ = 0;
        bool has_timed_out_ = false;  ///< With no other news since.
        std::optional<Time> frozen_until_;
    };

    const Params& params_;
    Random random_;
};

}  // namespace

Registry& Multipath::registry() {
    static Registry all{"multipath",
                        {block_type<OnePath>("none"), block_type<Spray>("spray"), block_type<Reps>("reps")}};
    return all;
}

}  // namespace rnicsim::nic
