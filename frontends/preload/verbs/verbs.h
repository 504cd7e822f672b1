// The library's side of a verb: it owns the structs that a program holds, and passes the call on.
#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <vector>

#include "frontends/preload/link.h"

namespace rnicsim::preload {

/// A context is an open file, so a child of fork may make objects of its own on its parent's. Other arguments pass.
ibv_context* adopted(ibv_context* context);
template <class Other>
Other adopted(Other argument) {
    return argument;
}

std::int64_t call_with(Op op, const Slot::Arguments& arguments);
/// Has the simulator carry out a verb. Fails with minus an errno.
template <class... Arguments>
std::int64_t call(Op op, Arguments... arguments) {
    return call_with(op, {to_word(adopted(arguments))...});
}

/// The library's side of polling one CQ.
struct Poller {
    /// With a place for a timestamp, it takes one completion.
    [[gnu::noinline]] std::int64_t poll(const ibv_cq& cq, std::span<ibv_wc> to, std::uint64_t* timestamp = nullptr);

    std::vector<ibv_wc> ahead;  ///< What the simulator has taken from the ring already, for the next poll.
};
/// Drops what the library holds of a queue that has been reset or destroyed.
void purge_completions(ibv_cq* cq, std::uint32_t queue);

/// Takes one event's ring from a channel. False, with errno set, where `read` would fail.
bool take_ring(int channel, const char* what);
void note_acknowledgement();
/// Waits until another thread has acknowledged an event.
void await_acknowledgement();

/// For a verb that returns an errno. It sets errno as well, as rdma-core's do.
inline int error_of(std::int64_t result) { return result < 0 ? errno = static_cast<int>(-result) : 0; }

template <class Plain>
Plain* refuse(int error) {
    errno = error;
    return nullptr;
}

/// Has the simulator make the object that `plain` will stand for. Returns null, with errno set, if it cannot.
template <class Plain, class... Arguments>
Plain* create(const Plain& plain, std::uint32_t& number, Op op, Arguments... arguments) {
    auto made = std::make_unique<Plain>(plain);
    const std::int64_t result = call(op, made.get(), arguments...);
    number = static_cast<std::uint32_t>(result);
    return error_of(result) == 0 ? made.release() : nullptr;
}

/// The same, for a struct that keeps the number as its handle.
template <class Plain, class... Arguments>
Plain* create(const Plain& plain, Op op, Arguments... arguments) {
    std::uint32_t number = 0;
    Plain* made = create(plain, number, op, arguments...);
    if (made != nullptr) {
        made->handle = number;
    }
    return made;
}

template <class Plain>
int destroy(Plain* plain) {
    const int error = error_of(call(std::is_same_v<Plain, ibv_mr> ? Op::dereg_mr : Op::destroy, plain));
    if (error == 0) {
        delete plain;
    }
    return error;
}

/// As in libibverbs, it waits until `acknowledged()` has caught up with the events that the program took.
template <class Plain, class Count>
int destroy_when_acknowledged(Plain* plain, Count acknowledged) {
    const std::int64_t events = call(Op::destroy, plain);
    while (acknowledged() < events) {
        await_acknowledgement();
    }
    if (events >= 0) {
        delete plain;
    }
    return error_of(events);
}

template <class Request>
int post(Op op, const void* queue, Request* first, Request** bad) {
    Request* refused = first;
    const int error = error_of(call(op, queue, first, &refused));
    if (error != 0 && bad != nullptr) {
        *bad = refused;
    }
    return error;
}

/// A parent domain cannot be deallocated while it has QPs.
void count_user(ibv_pd* given, int change);

/// Each file fills in the calls that <infiniband/verbs.h> makes through the context.
void add_memory_verbs(verbs_context& context);
void add_completion_verbs(verbs_context& context);
void add_queue_verbs(verbs_context& context);
void add_steering_verbs(verbs_context& context);

}  // namespace rnicsim::preload
