#include "models/fabric/fault.h"

#include "models/wire/roce.h"

namespace rnicsim::fabric {
namespace {

bool decodes(ByteView frame, wire::RocePacket& packet) {
    return wire::decode(frame, packet, false) == wire::Verdict::valid;
}

bool is_wanted(std::string_view wanted, const wire::OpcodeInfo& info) {
    if (wanted == "request" || wanted == "response") {
        return wanted == (info.is_response() ? "response" : "request");
    }
    return wanted == "any" || wanted == "roce" || wanted == "nak" || names_opcode(wanted, info.name);
}

}  // namespace

FrameFacts::FrameFacts(ByteView frame) : size{length_of(frame)} {
    if (wire::RocePacket packet; wire::decode_pause(frame)) {
        kind = pause;
    } else if (decodes(frame, packet)) {
        const wire::RoceHeaders& headers = packet.headers;
        kind = headers.opcode;
        psn = headers.psn.value();
        qp = headers.destination_qp;
        is_nak = headers.info().has_aeth() && (headers.syndrome & wire::syndrome::kind_mask) != wire::syndrome::ack;
    }
}

void FaultGroup::add(Fault& fault) {
    members_.push_back(&fault);
    fault.group_ = this;
    fault.matched_ -= fault.enabled_ ? spared_ : 0;
    to_spare_ = 0;
}

bool FaultGroup::look_ahead() {
    to_spare_ = UINT64_MAX;
    for (auto each = members_.begin(); each != members_.end() && to_spare_ > 0; ++each) {
        if (const Fault& fault = **each; fault.enabled_ && fault.next_match_ != 0) {
            to_spare_ = std::min(to_spare_, fault.next_match_ - fault.matched() - 1);
        }
    }
    return to_spare_ > 0;
}

Fault::Fault(FaultParams params, std::uint64_t seed)
    : params_{std::move(params)}, random_{seed, "fault " + params_.name} {
    const std::string_view wanted = params_.packet;
    const bool is_for_roce = wanted != "pause" && wanted != "ethernet";
    psn_ = is_for_roce ? params_.psn : std::nullopt;
    qp_ = is_for_roce ? params_.qp : std::nullopt;
    least_size_ = params_.offset && wanted != "pause" ? to_u32(*params_.offset) + 1 : 0;
    wants_nak_ = wanted == "nak";
    next_match_ = params_.probability == 0 || params_.count == 0 ? 0 : params_.nth.value_or(params_.every.value_or(1));
    kinds_[FrameFacts::pause] = wanted == "pause";
    kinds_[FrameFacts::ethernet] = wanted == "ethernet" || wanted == "any";
    for (const wire::OpcodeInfo& info : wire::opcodes) {
        kinds_[info.code] = is_for_roce && is_wanted(wanted, info);
    }
    if (!params_.hits_frames()) {
        kinds_.reset();
    }
    set_origin(never);
}

void Fault::set_origin(Time origin) {
    if (params_.start || params_.duration) {
        begins_ = origin == never ? never : origin + params_.start.value_or(Time{});
        ends_ = params_.duration && origin != never ? begins_ + *params_.duration : never;
    }
}

Time Fault::next_change(Time now) const {
    if (now < begins_) {
        return begins_;
    }
    return now < ends_ ? ends_ : never;
}

void Fault::set_enabled(bool enabled) {
    const std::uint64_t so_far = matched();
    enabled_ = enabled;
    matched_ += so_far - matched();
    if (group_ != nullptr) {
        group_->to_spare_ = 0;
    }
}

bool Fault::fires() {
    ++matched_;
    if (group_ != nullptr && group_->to_spare_ > 0) {
        --group_->to_spare_;
    }
    if (matched() != next_match_) {
        return false;
    }
    const bool hit = params_.probability == 1 || random_.chance(params_.probability);
    fired_ += hit ? 1 : 0;
    const std::uint64_t most = params_.count.value_or(params_.nth && !params_.every ? 1 : UINT64_MAX);
    next_match_ = fired_ < most ? matched() + params_.every.value_or(1) : 0;
    return hit;
}

void Fault::corrupt(ByteSpan frame) {
    constexpr std::size_t icrc_size = 4;
    std::size_t first = std::min(sizeof(wire::EthernetHeader), frame.size() - 1);
    std::size_t choices = frame.size() - first;
    if (wire::RocePacket packet; params_.offset) {
        first = std::min<std::size_t>(to_u32(*params_.offset), frame.size() - 1);
        choices = 1;
    } else if (decodes(frame, packet)) {
        first = static_cast<std::size_t>(packet.payload.data() - frame.data());
        choices = packet.payload.size() + icrc_size;
    }
    const std::uint64_t bit = random_.below(8 * choices);
    frame[first + bit / 8] ^= static_cast<std::uint8_t>(1U << bit % 8);
}

}  // namespace rnicsim::fabric
