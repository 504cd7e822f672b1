#pragma once

#include <memory>

namespace rnicsim::nic {

/// State that any block may read, and that only `Owner` can write.
template <class State, class Owner>
class Owned {
public:
    const State* operator->() const { return &state_; }
    const State& operator*() const { return state_; }

private:
    friend Owner;
    State& edit() { return state_; }

    State state_{};
};

/// The same for state that most QPs never use. It takes no room until it is first written.
template <class State, class Owner>
class Rare {
public:
    const State* operator->() const { return state_ ? state_.get() : &unused; }
    const State& operator*() const { return *operator->(); }

private:
    friend Owner;
    State& edit() {
        if (!state_) [[unlikely]] {
            state_ = std::make_unique<State>();
        }
        return *state_;
    }
    /// The state stays where it is, as work in flight may point to it.
    void clear() {
        if (state_) {
            *state_ = {};
        }
    }

    static inline const State unused{};
    std::unique_ptr<State> state_;
};

}  // namespace rnicsim::nic
