// A process that writes nonsense to its rings and doorbells, and a network that sends it nonsense.
#include "models/wire/in_transit.h"
#include "models/wire/roce_layout.h"
#include "tests/fuzz/bare_side.h"
#include "tests/fuzz/target.h"

namespace rnicsim::fuzz {
namespace {

using abi::QpType;

class QueueFuzzer {
public:
    QueueFuzzer(System& system, std::span<BareSide, 2> sides, std::span<FrameInjector, 2> injectors, Input& input)
        : system_{system}, sides_{sides}, injectors_{injectors}, input_{input} {
        sides_[0].create(type_, false);
        sides_[1].create(type_, true);
    }

    void run() {
        constexpr std::array steps{&QueueFuzzer::post_send, &QueueFuzzer::post_send, &QueueFuzzer::post_receive,
                                   &QueueFuzzer::inject,    &QueueFuzzer::inject,    &QueueFuzzer::scribble,
                                   &QueueFuzzer::ring,      &QueueFuzzer::pause};
        while (!input_.empty()) {
            const auto step = input_.pick(steps);
            (this->*step)(input_.below(2));
        }
        injectors_[0].finish();
        injectors_[1].finish();
        system_.sleep(100us);
        sides_[0].destroy();
        sides_[1].destroy();
        system_.sleep(10us);  // for DMA that is under way, as the answer to a destroy command would wait
        for (BareSide& side : sides_) {
            side.unpin();
            ensure(side.pages().guards_hold(), "DMA went beyond a region");
        }
    }

private:
    /// Near the ends of the region as often as inside it.
    ibv_sge some_range(const BareSide& side) {
        const std::uint32_t length = input_.pick(std::array{8U, 8U, 60U, BareSide::mtu, 3 * BareSide::mtu, 5000U});
        const std::array offsets{4U, GuardedPages::length - length, GuardedPages::length - length + 4, 4000U};
        return {side.pages().start() + input_.pick(offsets), length, BareSide::region};
    }

    void append_header(ByteVector& wqe, abi::WqeOpcode opcode, std::size_t host) {
        const BareSide& side = sides_[host];
        if (type_ == QpType::raw) {
            append(wqe, abi::EthernetSegment{});
        } else if (type_ == QpType::ud) {
            append(wqe, abi::DatagramSegment{BareSide::qkey, 0, BareSide::qp, side.path()});
        } else if (opcode == abi::WqeOpcode::change_key) {
            const ibv_sge range = some_range(side);
            const std::uint32_t key = BareSide::window;
            append(wqe, abi::KeySegment{static_cast<abi::KeyChange>(input_.below(3)), static_cast<std::uint8_t>(key), 0,
                                        abi::access::remote, key, range.lkey, range.addr, range.length});
        } else if (abi::has_remote_address(opcode)) {
            append(wqe, abi::RemoteSegment{some_range(sides_[1 - host]).addr, some_key(), 0});
        }
        if (abi::is_atomic(opcode)) {
            append(wqe, abi::AtomicSegment{1, 1});
        }
    }

    std::uint32_t some_key() { return input_.below(4) == 0 ? BareSide::window : BareSide::region; }

    void post_send(std::size_t host) {
        using enum abi::WqeOpcode;
        const BareSide& side = sides_[host];
        const auto opcode = input_.pick(std::array{send, send, send_imm, send_invalidate, write, write_imm, read,
                                                   compare_swap, fetch_add, change_key});
        ByteVector wqe(sizeof(abi::ControlSegment));
        append_header(wqe, opcode, host);
        if (input_.below(4) == 0) {
            append(wqe, Be32{abi::inline_flag | input_.below(64)});
            wqe.resize(wqe.size() + 60);
        } else {
            for (std::uint32_t sges = 1 + input_.below(2); sges > 0; --sges) {
                const ibv_sge range = some_range(side);
                append(wqe, abi::DataSegment{range.length, range.lkey, range.addr});
            }
        }
        const auto segments = static_cast<std::uint8_t>(wqe.size() / abi::segment_size);
        store(wqe, 0,
              abi::ControlSegment{0, posted_.at(host), opcode, BareSide::qp, segments, 0, 0, abi::wqe_signalled,
                                  BareSide::window});
        wqe.resize(round_up(wqe.size(), std::size_t{abi::block_size}));
        const ByteVector doorbell{wqe.begin(), wqe.begin() + abi::doorbell_size};
        input_.damage(wqe);
        for (std::size_t at = 0; at < wqe.size(); at += abi::block_size) {
            const std::uint64_t block = posted_[host]++ % side.layout().send_blocks;
            side.rings().space().write(side.rings().address() + block * abi::block_size,
                                       ByteView{wqe}.subspan(at, abi::block_size));
        }
        side.ring(abi::uar::blueflame, input_.below(2) == 0 ? doorbell : wqe);
    }

    void post_receive(std::size_t host) {
        std::array list{some_range(sides_[host]), some_range(sides_[host])};
        input_.damage(span_of(list));
        ibv_recv_wr receive{0, nullptr, list.data(), 2};
        sides_[host].post_receive(receive);
    }

    /// Into the receive ring or the doorbell record.
    void scribble(std::size_t host) {
        const BareSide& side = sides_[host];
        const std::uint64_t offset = input_.below(2) == 0
                                         ? side.layout().record_offset()
                                         : side.layout().receive_offset() + std::uint64_t{input_.below(16)} * 16;
        std::array<std::uint8_t, 16> bytes{};
        side.rings().space().read(side.rings().address() + offset, bytes);
        input_.damage(bytes);
        side.rings().space().write(side.rings().address() + offset, bytes);
    }

    void ring(std::size_t host) {
        using namespace abi::uar;
        const BareSide& side = sides_[host];
        auto offset = input_.pick(std::array{arm_cq, arm_eq, update_eq, flush_receives, blueflame, blueflame + 64,
                                             blueflame + blueflame_half, input_.below(page_size - 256)});
        ByteVector bytes(input_.pick(std::array<std::size_t, 5>{8, 8, 4, 64, 256}) + 4);
        store(bytes, 0, abi::ArmCq{offset == arm_cq ? 0 : BareSide::qp, BareSide::cq});
        bytes.resize(bytes.size() - 4);
        input_.damage(bytes);
        side.ring(offset, bytes);
    }

    /// A QP with selective repeat would ignore RC's opcodes, so it gets its own in their place.
    std::uint8_t some_opcode() {
        const wire::OpcodeInfo info = input_.pick(wire::opcodes);
        const auto twin = static_cast<std::uint8_t>(info.code | static_cast<std::uint8_t>(wire::Transport::selective));
        const bool has_twin = info.transport() == wire::Transport::rc && wire::opcodes_by_code.at(twin) != nullptr;
        return is_selective_ && has_twin ? twin : info.code;
    }

    void add_selective_fields(wire::RoceHeaders& headers) {
        headers.receive_number = input_.pick(std::array{0U, 0U, 1U, 2U, 17U});
        headers.offset = BareSide::mtu * input_.pick(std::array{0U, 0U, 1U, 2U, 19U});
        headers.expected_psn = input_.below(2) == 0 ? headers.psn.value() : input_.below(32);
        headers.signals.attempt = input_.pick(std::array<std::uint8_t, 4>{0, 0, 0, 1});
        headers.signals.asks_for_echo = input_.below(2) == 0;
        headers.signals.telemetry = static_cast<wire::Telemetry>(input_.pick(std::array{0, 0, 1, 2}));
    }

    void inject(std::size_t host) {
        const ibv_sge range = some_range(sides_[host]);
        wire::RoceHeaders headers{.destination_mac = mac_of_host(host),
                                  .source_mac = mac_of_host(1 - host),
                                  .traffic_class = static_cast<std::uint8_t>(input_.below(4)),
                                  .source_ip = wire::gid_of(address_of_host(1 - host)),
                                  .destination_ip = wire::gid_of(address_of_host(host)),
                                  .opcode = some_opcode(),
                                  .ack_request = true,
                                  .destination_qp = BareSide::qp,
                                  .psn = wire::Psn{input_.pick(std::array{0U, 0U, 1U, input_.below(32)})},
                                  .qkey = BareSide::qkey,
                                  .remote_address = range.addr,
                                  .remote_key = some_key(),
                                  .message_length = range.length,
                                  .syndrome = input_.pick(std::array<std::uint8_t, 5>{0, 0, 0x21, 0x60, 0x62}),
                                  .immediate = BareSide::window};
        if (is_selective_) {
            add_selective_fields(headers);
        }
        const std::uint32_t payload = input_.pick(std::array{0U, std::min(range.length, BareSide::mtu), range.length});
        ByteVector frame(wire::frame_size(headers, payload));
        wire::encode(headers, payload, frame);
        // With a good ICRC, only what follows the QP number is damaged: forging another QP's packets is no fault.
        constexpr std::size_t after_qp_number = 14 + 20 + 8 + 8;
        const std::size_t headers_end = frame.size() - payload;
        input_.damage(ByteSpan{frame}.first(headers_end).subspan(after_qp_number));
        constexpr std::size_t bth = after_qp_number - offsetof(wire::Bth, ack_request);
        const bool lacks_room = frame.size() < bth + sizeof(wire::Bth) + wire::telemetry_size + sizeof(Be32);
        if (!lacks_room || load<wire::Bth>(frame, bth).telemetry() != wire::Telemetry::gathering) {
            wire::seal(frame);  // which trusts that the telemetry is there
        }
        if (is_selective_ && input_.below(8) == 1 && wire::can_trim(frame)) {
            frame.resize(wire::trim(frame, input_.pick(std::array{wire::Trim::on_the_way, wire::Trim::at_last_hop})));
        }
        if (input_.below(4) == 0) {
            input_.damage(ByteSpan{frame}.first(std::min(headers_end, frame.size())));
            frame.resize(input_.below(2) == 0 ? frame.size() : input_.below(10'000));
        }
        injectors_[host].send(frame);
    }

    void pause(std::size_t /*host*/) { system_.sleep(100ns * input_.below(256)); }

    System& system_;
    std::span<BareSide, 2> sides_;
    std::span<FrameInjector, 2> injectors_;
    Input& input_;
    QpType type_ = input_.pick(std::array{QpType::rc, QpType::rc, QpType::uc, QpType::ud, QpType::raw});
    bool is_selective_ = type_ == QpType::rc && system_.host(0).config().nic.recovery.name() == "selective";
    std::array<std::uint16_t, 2> posted_{};
};

}  // namespace

void fuzz_queues(System& system, std::span<BareSide, 2> sides, std::span<FrameInjector, 2> injectors, Input& input) {
    QueueFuzzer{system, sides, injectors, input}.run();
}

}  // namespace rnicsim::fuzz
