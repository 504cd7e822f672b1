// An open /dev/infiniband/rdma_cm in the kernel: one event channel, which takes a process's commands.
#pragma once

#include <deque>

#include "driver/cm/id.h"
#include "driver/uverbs/call.h"
#include "driver/uverbs/cm_abi.h"

namespace rnicsim::driver::uverbs {

class CmFile;

/// A host's device. Handles are the host's and not a file's, since an id can move to another file.
class CmNode : NonMovable {
public:
    explicit CmNode(cm::Manager& manager) : manager_{manager} {}

    [[nodiscard]] cm::Manager& manager() const { return manager_; }
    /// For a testbench's ids, in place of the pointers that librdmacm uses.
    std::uint64_t new_user_handle() { return ++last_user_handle_; }

private:
    friend class CmFile;

    struct Context {
        std::shared_ptr<cm::Id> id;  ///< Shared with a call that sleeps while another destroys.
        CmFile* file = nullptr;      ///< None until the request that made it has been read.
        std::uint64_t user_handle = 0;
        std::uint32_t events_reported = 0;
        std::uint32_t backlog_room = 0;
        std::vector<std::uint32_t> groups;
    };
    struct Group {
        std::uint32_t context = 0;
        std::uint32_t events_reported = 0;
    };

    /// The lowest that is free, as librdmacm keeps only small ones in its table.
    std::uint32_t new_handle();

    cm::Manager& manager_;
    std::map<std::uint32_t, Context> contexts_;
    std::set<std::uint32_t> free_handles_;
    std::map<std::uint32_t, Group> groups_;
    std::uint32_t last_group_ = 0;
    std::uint64_t last_user_handle_ = 0;
};

class CmFile : NonMovable {
public:
    /// The first on a host starts its connection manager, which takes simulated time.
    explicit CmFile(CmNode& node);
    /// Destroys the ids that are left. It does not wait.
    ~CmFile();

    /// Where a command wants its response, and has the value of its option. Sizes are 0 for what it does not have.
    static CmPointers pointers_in(ByteView message);
    /// Carries out a command and returns an errno. `response` and `option` stand for what the command points to.
    /// GET_EVENT gives EAGAIN rather than wait. The descriptor in MIGRATE_ID is not looked at.
    int write(ByteView message, ByteSpan response, ByteView option = {});
    /// DESTROY_ID for a destructor: it takes no time.
    void discard(std::uint32_t handle);

    /// What poll() reports.
    [[nodiscard]] bool has_event() const { return !events_.empty(); }
    /// Sleeps until there is an event, or until the deadline. Returns `has_event`.
    bool wait(Time deadline);
    /// `watcher` is called, from any thread, after each change of `has_event`. It must not wait.
    void watch(std::function<void()> watcher) { watcher_ = std::move(watcher); }

    [[nodiscard]] cm::Timings timings(std::uint32_t handle) const { return node_.contexts_.at(handle).id->timings(); }

private:
    using Context = CmNode::Context;
    struct Method;
    struct Pending {
        ucm::rdma_ucm_event_resp response;
        std::uint32_t context;  ///< For a request, the listener.
        std::uint32_t group = 0;
    };

    static const Method* find_method(ByteView message);
    int execute(const Method& method, ByteView message, ByteSpan response, ByteView option);
    /// Null unless it is this file's.
    [[nodiscard]] Context* find(std::uint32_t handle) const;
    static std::uint32_t add_context(CmNode& node, Context context);
    /// Makes an id this file's, and no longer that of another.
    void adopt(std::uint32_t handle);
    static bool on_request(CmNode& node, std::uint32_t listener, const std::shared_ptr<cm::Id>& id,
                           const cm::Event& event);
    void push(const Pending& event);
    /// Removes the events for which `matches` holds, and returns them.
    std::vector<Pending> take_events(const std::function<bool(const Pending&)>& matches);
    void tell_watcher(bool had_event) const;

    /// The handlers get the id that the command names, if it names one.
    using Target = std::shared_ptr<cm::Id>;
    int create_id(const Call& call, const Target& id);
    int destroy_id(const Call& call, const Target& id);
    int migrate_id(const Call& call, const Target& id);
    int get_event(const Call& call, const Target& id);
    int listen(const Call& call, const Target& id);
    int accept(const Call& call, const Target& id);
    int join_ip(const Call& call, const Target& id);
    int join(const Call& call, const Target& id);
    int join_group(const Call& call, std::uint32_t handle, std::uint64_t user_handle, ByteView address);
    int leave(const Call& call, const Target& id);

    CmNode& node_;
    const platform::Machine& machine_;
    std::set<std::uint32_t> handles_;  ///< Of the contexts whose `file` this is.
    std::deque<Pending> events_;
    std::unique_ptr<platform::WaitQueue> readers_;
    std::function<void()> watcher_;
};

}  // namespace rnicsim::driver::uverbs
