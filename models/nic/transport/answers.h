// What the headers of a response tell a requester, under any recovery.
#pragma once

#include "models/abi/cqe.h"
#include "models/nic/blocks/multipath.h"
#include "models/wire/roce.h"

namespace rnicsim::nic {

/// Whether it is the response to a READ or an atomic, rather than an ACK or a NAK.
inline bool brings_data(const wire::RoceHeaders& answer) {
    return answer.info().operation != wire::Operation::acknowledge;
}

inline bool is_positive(const wire::RoceHeaders& answer) {
    return (answer.syndrome & wire::syndrome::kind_mask) == wire::syndrome::ack;
}

inline bool is_rnr_nak(const wire::RoceHeaders& answer) {
    return (answer.syndrome & wire::syndrome::kind_mask) == wire::syndrome::rnr;
}

inline Time delay_of_rnr_nak(const wire::RoceHeaders& nak) {
    return wire::rnr_delay(static_cast<std::uint8_t>(nak.syndrome - wire::syndrome::rnr));
}

inline abi::Syndrome error_of_fatal_nak(const wire::RoceHeaders& nak) {
    switch (nak.syndrome) {
        case wire::syndrome::invalid_request: return abi::Syndrome::remote_invalid_request;
        case wire::syndrome::access_error: return abi::Syndrome::remote_access;
        case wire::syndrome::operation_error: return abi::Syndrome::remote_operation;
        default: return abi::Syndrome::bad_response;
    }
}

inline PathNews news_of_nak(const wire::RoceHeaders& nak) {
    if (nak.signals.trim == wire::Trim::on_the_way) {
        return PathNews::trimmed;
    }
    return nak.signals.echoes_mark ? PathNews::marked : PathNews::clear;
}

}  // namespace rnicsim::nic
