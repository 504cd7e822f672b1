// A kernel driver that sends nonsense to firmware, and then uses the queues that it has got that way.
#include <map>

#include "models/abi/steering.h"
#include "models/wire/address.h"
#include "tests/fuzz/direct_firmware.h"
#include "tests/fuzz/guarded_side.h"
#include "tests/fuzz/target.h"

namespace rnicsim::fuzz {
namespace {

using abi::Opcode;

/// The commands of one kind of object. The first creates it and the last destroys it.
using Family = std::array<Opcode, 6>;
constexpr auto families = std::to_array<Family>({
    {Opcode::create_rule, Opcode::query_port, Opcode::query_capabilities, Opcode::set_rate_limit, Opcode{0x7777},
     Opcode::destroy_rule},
    {Opcode::create_hash, Opcode::create_hash, Opcode::query_port, Opcode::query_port, Opcode::query_port,
     Opcode::destroy_hash},
    {Opcode::create_table, Opcode::create_table, Opcode::configure_steering, Opcode::configure_steering,
     Opcode::configure_steering, Opcode::destroy_table},
    {Opcode::create_qp, Opcode::modify_qp, Opcode::modify_qp, Opcode::modify_qp, Opcode::query_qp, Opcode::destroy_qp},
    {Opcode::create_qp, Opcode::create_qp, Opcode::modify_qp, Opcode::arm_shared_queue, Opcode::detach_from_group,
     Opcode::destroy_qp},
    {Opcode::create_cq, Opcode::create_cq, Opcode::modify_cq, Opcode::resize_cq, Opcode::query_cq, Opcode::destroy_cq},
    {Opcode::create_eq, Opcode::create_eq, Opcode::modify_eq, Opcode::query_eq, Opcode::query_eq, Opcode::destroy_eq},
    {Opcode::create_mkey, Opcode::create_mkey, Opcode::modify_mkey, Opcode::modify_mkey, Opcode::query_mkey,
     Opcode::destroy_mkey},
    {Opcode::create_pd, Opcode::create_pd, Opcode::query_pd, Opcode::query_pd, Opcode::query_pd, Opcode::destroy_pd},
});

class CommandFuzzer {
public:
    CommandFuzzer(DirectFirmware& firmware, Input& input) : firmware_{firmware}, input_{input} {
        for (const std::size_t family : {8U, 6U, 5U}) {
            send(families.at(family), families[family].front(), false);
        }
    }

    void run() {
        while (!input_.empty()) {
            if (input_.below(8) == 0) {
                post();
            } else {
                const Family family = input_.pick(families);
                send(family, input_.pick(family), true);
            }
        }
        // Users before what they use, and a QP before its shared queue.
        for (const Family& family : families) {
            for (std::vector<std::uint32_t>& numbers = made_[family.back()]; !numbers.empty(); numbers.pop_back()) {
                ensure(firmware_.execute(family.back(), numbers.back()).error == 0, "an object cannot be destroyed");
            }
        }
        for (const std::uint32_t entry : made_[Opcode::set_rate_limit]) {
            firmware_.execute(Opcode::set_rate_limit, entry, view_of(abi::RateLimit{}));
        }
        ensure(firmware_.object_count() == objects_before_, "firmware has kept an object");
        firmware_.restart();
    }

private:
    /// One of those that `destroyer` destroys.
    std::uint32_t some(Opcode destroyer) {
        const std::vector<std::uint32_t>& numbers = made_[destroyer];
        return numbers.empty() ? 0x7f'ffff : input_.pick(numbers);
    }

    ByteVector body_of(Opcode opcode, std::uint32_t object) {
        ByteVector body;
        const std::uint32_t pd = some(Opcode::destroy_pd);
        const BusAddress record = firmware_.bus_address(2 * page_size - 64);
        switch (opcode) {
            case Opcode::create_mkey:
            case Opcode::modify_mkey:
                append(body, abi::MkeyContext{0, page_size, pd, 1, static_cast<abi::KeyKind>(input_.below(4))});
                break;
            case Opcode::create_eq:
            case Opcode::modify_eq: append(body, abi::EqContext{UINT64_MAX, DirectFirmware::uar, 6, 40}); break;
            case Opcode::create_cq:
            case Opcode::modify_cq:
                append(body, abi::CqContext{record, DirectFirmware::uar, some(Opcode::destroy_eq), 0, 0, 6,
                                            static_cast<std::uint8_t>(input_.below(2))});
                break;
            case Opcode::resize_cq: append(body, abi::CqResize{record, 0, 5}); break;
            case Opcode::create_qp: {
                const std::uint32_t cq = some(Opcode::destroy_cq);
                const std::uint32_t shared = input_.below(4) == 0 ? some(Opcode::destroy_qp) : 0;
                append(body, abi::QpContext{record, static_cast<std::uint8_t>(input_.below(4)), pd, DirectFirmware::uar,
                                            cq, cq, shared, 1024, 4, 4, 5, static_cast<abi::QpType>(input_.below(6))});
                break;
            }
            case Opcode::modify_qp: append(body, next_transition(object)); break;
            case Opcode::create_table:
            case Opcode::configure_steering:
                append(body, std::array<Be32, 2>{1, some(Opcode::destroy_qp)});
                return body;
            case Opcode::create_hash: append(body, abi::HashContext{pd, some(Opcode::destroy_table), 3, {}}); break;
            case Opcode::create_rule: append(body, abi::RuleContext{.target = some(Opcode::destroy_qp)}); break;
            default: append(body, abi::Gid{0xff}); break;
        }
        append(body, Be64{firmware_.bus_address()});
        return body;
    }

    /// One step towards RTS on a connection to itself, or to any state.
    abi::QpTransition next_transition(std::uint32_t qp) {
        abi::QpContext context{};
        const bool exists = firmware_.execute(Opcode::query_qp, qp, {}, span_of(context)).error == 0;
        const abi::QpState state = exists ? context.state : abi::QpState::reset;
        const std::uint32_t next = input_.below(4) == 0 ? input_.below(7) : static_cast<std::uint32_t>(state) + 1;
        const abi::Path path{.destination_mac = mac_of_host(2), .destination = wire::gid_of(address_of_host(2))};
        return {state,
                static_cast<abi::QpState>(next),
                {.path = path, .destination_qp = qp, .log_mtu = 8, .max_rd_atomic = 1, .timeout = 3}};
    }

    void send(const Family& family, Opcode opcode, bool damaged) {
        const std::uint32_t object = opcode == Opcode::set_rate_limit ? input_.below(256) : some(family.back());
        ByteVector body = body_of(opcode, object);
        std::uint16_t version = 0;
        if (damaged) {
            input_.damage(body);
            const bool is_odd = input_.below(8) == 0;
            body.resize(is_odd ? input_.below(1024) : body.size());
            version = is_odd ? static_cast<std::uint16_t>(input_.below(3)) : version;
        }
        const std::size_t objects = firmware_.object_count();
        std::array<std::uint8_t, 256> reply{};
        const auto result = firmware_.execute({opcode, version}, object, body, reply);
        if (result.error != 0) {
            ensure(firmware_.object_count() == objects, "a command that failed has left something");
        } else if (opcode == family.front()) {
            made_[family.back()].push_back(result.value);
        } else if (opcode == Opcode::set_rate_limit) {
            made_[opcode].push_back(object);
        } else if (opcode == family.back()) {
            std::erase(made_[opcode], object);
        }
    }

    /// A first WQE, and a receive for it.
    void post() {
        std::array<abi::ControlSegment, 4> wqe{};
        wqe[0] = {0, 0, abi::WqeOpcode::send, some(Opcode::destroy_qp), 1, 0, 0, abi::wqe_signalled, 0};
        input_.damage(span_of(wqe));
        firmware_.pages().space().store(firmware_.pages().address() + 2 * page_size - 64, Be32{1});
        ring_doorbell(firmware_.rings(), abi::uar::blueflame, view_of(wqe));
    }

    DirectFirmware& firmware_;
    Input& input_;
    std::size_t objects_before_ = firmware_.object_count();
    std::map<Opcode, std::vector<std::uint32_t>> made_;
};

}  // namespace

void fuzz_commands(DirectFirmware& firmware, Input& input) { CommandFuzzer{firmware, input}.run(); }

}  // namespace rnicsim::fuzz
