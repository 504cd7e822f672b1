// The ids of a file, and its events.
#include "driver/uverbs/cm_file.h"

#include "driver/uverbs/cm_commands.h"

namespace rnicsim::driver::uverbs {

std::uint32_t CmNode::new_handle() {
    return free_handles_.empty() ? static_cast<std::uint32_t>(contexts_.size())
                                 : free_handles_.extract(free_handles_.begin()).value();
}

CmFile::CmFile(CmNode& node)
    : node_{node}, machine_{node.manager_.verbs().core().machine()}, readers_{machine_.cpu.make_wait_queue()} {
    node.manager_.start();
}

CmFile::~CmFile() {
    watcher_ = nullptr;
    while (!handles_.empty()) {
        discard(*handles_.begin());
    }
}

void CmFile::adopt(std::uint32_t handle) {
    if (CmFile* old = std::exchange(node_.contexts_.at(handle).file, this)) {
        old->handles_.erase(handle);
    }
    handles_.insert(handle);
}

CmFile::Context* CmFile::find(std::uint32_t handle) const {
    const auto found = node_.contexts_.find(handle);
    return found != node_.contexts_.end() && found->second.file == this ? &found->second : nullptr;
}

std::uint32_t CmFile::add_context(CmNode& node, Context context) {
    const std::uint32_t handle = node.new_handle();
    Context& added = node.contexts_[handle] = std::move(context);
    added.id->set_handler([&added, handle](const cm::Event& event) {
        // A request has no user handle until it is accepted. If it ends before that, it is the accept that fails.
        if (added.user_handle != 0) {
            Pending pending{event_response(event, added.id->is_datagram()), handle};
            pending.response.uid = added.user_handle;
            pending.response.id = handle;
            added.file->push(pending);
        }
    });
    return handle;
}

int CmFile::create_id(const Call& call, const Target& /*id*/) {
    const auto request = call.read<ucm::rdma_ucm_create_id>();
    std::uint32_t type = request.qp_type;
    switch (request.ps) {
        case RDMA_PS_TCP: type = IBV_QPT_RC; break;
        case RDMA_PS_UDP: type = IBV_QPT_UD; break;
        case RDMA_PS_IB: break;
        default: return request.ps == RDMA_PS_IPOIB ? EOPNOTSUPP : EINVAL;
    }
    if (type != IBV_QPT_RC && type != IBV_QPT_UC && type != IBV_QPT_UD) {
        return EOPNOTSUPP;
    }
    auto made = std::make_shared<cm::Id>(node_.manager_, static_cast<rdma_port_space>(request.ps),
                                         static_cast<ibv_qp_type>(type));
    const std::uint32_t handle = add_context(node_, {.id = std::move(made), .user_handle = request.uid});
    adopt(handle);
    return call.answer(handle);
}

int CmFile::destroy_id(const Call& call, const Target& /*id*/) {
    const std::uint32_t handle = call.read<ucm::rdma_ucm_destroy_id>().id;
    const std::uint32_t reported = find(handle)->events_reported;
    discard(handle);
    return call.answer(reported);
}

void CmFile::discard(std::uint32_t handle) {
    const Context& context = node_.contexts_.at(handle);
    context.id->close();
    if (context.file != nullptr) {
        context.file->handles_.erase(handle);
    }
    for (const std::uint32_t group : context.groups) {
        node_.groups_.erase(group);
    }
    node_.contexts_.erase(handle);
    node_.free_handles_.insert(handle);
    for (const Pending& event : take_events([&](const Pending& each) { return each.context == handle; })) {
        if (event.response.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
            discard(event.response.id);
        }
    }
}

int CmFile::migrate_id(const Call& call, const Target& /*id*/) {
    const std::uint32_t handle = call.read<ucm::rdma_ucm_migrate_id>().id;
    const auto found = node_.contexts_.find(handle);
    if (found == node_.contexts_.end() || found->second.file == nullptr) {
        return ENOENT;
    }
    CmFile& old = *found->second.file;
    adopt(handle);
    for (const Pending& event : old.take_events([&](const Pending& each) { return each.context == handle; })) {
        push(event);
    }
    return call.answer(found->second.events_reported);
}

int CmFile::listen(const Call& call, const Target& id) {
    const auto request = call.read<ucm::rdma_ucm_listen>();
    const int error = id->listen([&node = node_, listener = request.id](const Target& child, const cm::Event& event) {
        return on_request(node, listener, child, event);
    });
    if (const std::uint32_t most = node_.manager_.params().max_backlog; error == 0) {
        find(request.id)->backlog_room = request.backlog > 0 ? std::min(request.backlog, most) : most;
    }
    return error;
}

bool CmFile::on_request(CmNode& node, std::uint32_t listener, const Target& id, const cm::Event& event) {
    Context& parent = node.contexts_.at(listener);
    if (parent.backlog_room == 0) {
        return false;
    }
    --parent.backlog_room;
    Pending pending{event_response(event, id->is_datagram()), listener};
    pending.response.uid = parent.user_handle;
    pending.response.id = add_context(node, {id});
    parent.file->push(pending);
    return true;
}

int CmFile::accept(const Call& call, const Target& id) {
    const auto request = call.read<ucm::rdma_ucm_accept>();
    if (request.conn_param.valid == 0) {
        return id->confirm();
    }
    const int error = id->accept(cm_command::offer_of(request.conn_param, request.ece));
    if (error == 0) {
        find(request.id)->user_handle = request.uid;
    }
    return error;
}

int CmFile::join_ip(const Call& call, const Target& /*id*/) {
    const auto request = call.read<ucm::rdma_ucm_join_ip_mcast>();
    return join_group(call, request.id, request.uid, view_of(request.addr));
}

int CmFile::join(const Call& call, const Target& /*id*/) {
    const auto request = call.read<ucm::rdma_ucm_join_mcast>();
    // A member that only sends differs in not attaching its QP, which is not the kernel's business.
    return request.join_flags < ucm::RDMA_MC_JOIN_FLAG_RESERVED
               ? join_group(call, request.id, request.uid, cm_command::address_in(request.addr, request.addr_size))
               : EINVAL;
}

int CmFile::join_group(const Call& call, std::uint32_t handle, std::uint64_t user_handle, ByteView address) {
    const auto group = endpoint_in(address);
    const Target id = find(handle)->id;
    const auto joined = group ? id->join(group->address) : Result<cm::Event>{EAFNOSUPPORT};
    if (joined.error != 0) {
        return joined.error;
    }
    Context* context = find(handle);
    if (context == nullptr || context->id != id) {
        return ENOENT;  // another thread has taken it away meanwhile
    }
    Pending pending{event_response(joined.value, true), handle, ++node_.last_group_};
    pending.response.uid = user_handle;
    pending.response.id = pending.group;
    node_.groups_[pending.group] = {handle};
    context->groups.push_back(pending.group);
    push(pending);
    return call.answer(pending.group);
}

int CmFile::leave(const Call& call, const Target& /*id*/) {
    const std::uint32_t handle = call.read<ucm::rdma_ucm_destroy_id>().id;
    const auto group = node_.groups_.find(handle);
    if (group == node_.groups_.end() || find(group->second.context) == nullptr) {
        return ENOENT;
    }
    take_events([&](const Pending& each) { return each.group == handle; });
    const std::uint32_t reported = group->second.events_reported;
    std::erase(find(group->second.context)->groups, handle);
    node_.groups_.erase(group);
    return call.answer(reported);
}

int CmFile::get_event(const Call& call, const Target& /*id*/) {
    if (events_.empty()) {
        return EAGAIN;
    }
    const Pending event = events_.front();
    events_.pop_front();
    Context& context = node_.contexts_.at(event.context);
    ++context.events_reported;
    if (event.group != 0) {
        ++node_.groups_.at(event.group).events_reported;
    } else if (event.response.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
        ++context.backlog_room;
        adopt(event.response.id);
    }
    tell_watcher(true);
    return call.answer(event.response);
}

bool CmFile::wait(Time deadline) {
    while (events_.empty() && machine_.cpu.now() < deadline) {
        readers_->wait("an event of the connection manager", deadline);
    }
    return has_event();
}

void CmFile::push(const Pending& event) {
    const bool had_event = has_event();
    events_.push_back(event);
    readers_->wake_all();
    tell_watcher(had_event);
}

std::vector<CmFile::Pending> CmFile::take_events(const std::function<bool(const Pending&)>& matches) {
    std::vector<Pending> taken;
    std::copy_if(events_.begin(), events_.end(), std::back_inserter(taken), matches);
    if (!taken.empty()) {
        std::erase_if(events_, matches);
        tell_watcher(true);
    }
    return taken;
}

void CmFile::tell_watcher(bool had_event) const {
    if (watcher_ && had_event != has_event()) {
        watcher_();
    }
}

}  // namespace rnicsim::driver::uverbs
