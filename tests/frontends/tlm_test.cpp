// Two NICs behind their TLM sockets, under the real drivers, in hosts whose memory is a TLM target.
#include <deque>

#include "driver/uverbs/device_node.h"
#include "frontends/scenario/scenario.h"
#include "frontends/tlm/tlm_nic.h"
#include "frontends/tlm/transport.h"
#include "models/host/probe.h"
#include "models/pcie/root_complex.h"
#include "testbenches/system/connect.h"
#include "testbenches/system/host.h"
#include "tests/support/catch.h"

namespace rnicsim::test::platform_in_tlm {

struct MemoryTiming {
    Time waits{};
    Time annotates{};
};

class Computer final : public sc_core::sc_module, public pcie::Downstream {
public:
    SC_HAS_PROCESS(Computer);

    Computer(const sc_core::sc_module_name& name, Kernel& kernel, unsigned index)
        : sc_module{name},
          nic{"nic", {"profile=frozen"}, index},
          scope_{kernel, trace_, host_name(index), 1},
          inbox_{kernel},
          machine_{cpu,
                   spaces_.emplace_back(scope_, memory_, cpu),
                   root_,
                   probe_,
                   {address_of_host(index),
                    [](std::uint32_t address) { return mac_of_host(address - address_of_host(0)); }}} {
        root_.function(*this);
        config.bind(nic.config);
        bar.bind(nic.bar);
        nic.dma.bind(memory_socket_);
        memory_socket_.register_b_transport(this, &Computer::access_memory);
        SC_THREAD(forward);
    }

    verbs::Process boot() {
        core_.emplace(machine_, config_.driver,
                      config_.driver.doorbell_policy.make<driver::DoorbellPolicy>(
                          {scope_.site("doorbell_policy"), &config_.driver}));
        node_.emplace(verbs_.emplace(*core_));
        return {spaces_.emplace_back(scope_, memory_, cpu), *node_};
    }

    void submit(const pcie::CpuRequest& request) override {
        requests_.push_back(request);
        more_.notify(sc_core::SC_ZERO_TIME);
    }

    TlmNic nic;
    MemoryTiming timing;
    tlm_utils::simple_initiator_socket<Computer> config{"config"};
    tlm_utils::simple_initiator_socket<Computer> bar{"bar"};

private:
    void forward() {
        using Kind = pcie::CpuRequest::Kind;
        for (;; requests_.pop_front()) {
            while (requests_.empty()) {
                wait(more_);
            }
            pcie::CpuRequest& request = requests_.front();
            const bool writes = request.kind == Kind::write || request.kind == Kind::config_write;
            REQUIRE(transact(request.kind >= Kind::config_write ? config : bar,
                             writes ? tlm::TLM_WRITE_COMMAND : tlm::TLM_READ_COMMAND, request.address % abi::bar_size,
                             ByteSpan{request.data}.first(writes ? request.length : 4))
                        .ok);
            if (request.complete != nullptr) {
                inbox_.post([this, request] { (*request.complete)(load<std::uint32_t>(request.data), scope_.now()); });
            }
        }
    }

    void access_memory(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) {
        wait_until(Kernel::outside_time() + timing.waits);
        const ByteSpan bytes{payload.get_data_ptr(), payload.get_data_length()};
        inbox_.post([&] {
            if (payload.is_read()) {
                root_.serve_read(payload.get_address(), bytes, 1, nullptr);
            } else {
                Time commit = scope_.now();
                root_.deliver_writes({payload.get_address(), length_of(bytes), {&commit, 1}}, bytes);
            }
            accessed_.notify();
        });
        wait(accessed_);
        delay += to_systemc(timing.annotates);
        payload.set_response_status(tlm::TLM_OK_RESPONSE);
    }

    const HostConfig config_ = configure({"profile=frozen"}).hosts.front();
    TraceWriter trace_;
    Scope scope_;
    Inbox inbox_;
    host::Memory memory_{scope_};
    host::MemoryController controller_{config_.memory, 1, scope_.counters, scope_.gauges};

public:
    host::Cpu cpu{scope_, config_.cpu};

private:
    host::Probe probe_{scope_, Time{}};
    std::deque<host::AddressSpace> spaces_;
    pcie::RootComplex root_{"root", scope_, config_.pcie, cpu, memory_, controller_};
    platform::Machine machine_;
    std::optional<driver::CoreDriver> core_;
    std::optional<driver::VerbsDriver> verbs_;
    std::optional<driver::uverbs::DeviceNode> node_;
    tlm_utils::simple_target_socket<Computer> memory_socket_{"memory"};
    std::deque<pcie::CpuRequest> requests_;
    sc_core::sc_event more_;
    sc_core::sc_event accessed_;
};

struct End {
    explicit End(Computer& computer) : context{computer.boot()} {}

    verbs::Context context;
    verbs::Pd pd{context};
    verbs::Cq cq{context, 16};
    verbs::Buffer buffer{context, 2_MiB};
    verbs::Mr mr{pd, buffer, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ};
    verbs::Qp qp{pd, cq, cq, {.cap = {.max_send_wr = 16, .max_send_sge = 1}, .qp_type = IBV_QPT_RC}};
};

struct Platform {
    Platform() {
        near.nic.tx.bind(far.nic.rx);
        far.nic.tx.bind(near.nic.rx);
    }

    void run(const std::function<void()>& body) {
        bool ended = false;
        near.cpu.start("main", Thread::Role::program, [&] {
            End one{near};
            End other{far};
            connect_rc(one.qp, other.qp);
            client = &one;
            server = &other;
            body();
            ended = true;
        });
        sc_core::sc_start(to_systemc(1s));
        REQUIRE(ended);
    }

    /// How long the client's request takes.
    Time time_of(ibv_wr_opcode opcode, std::uint32_t size) {
        ibv_sge sge = client->mr.sge(0, size);
        ibv_send_wr request{.sg_list = &sge, .num_sge = 1, .opcode = opcode, .send_flags = IBV_SEND_SIGNALED};
        request.wr.rdma = {server->mr.address(), server->mr.rkey()};
        const Time start = kernel.now();
        REQUIRE(client->qp.post_send(&request) == 0);
        REQUIRE(client->cq.next().status == IBV_WC_SUCCESS);
        return kernel.now() - start;
    }

    /// Writes that much to the server and reads it back. Returns the rate of the WRITE in Gb/s.
    double write_and_read_back(std::uint32_t size) {
        ByteVector message(size);
        std::generate(message.begin(), message.end(), [n = 0U]() mutable { return ++n % 251; });
        client->buffer.write(0, message);
        const Time time = time_of(IBV_WR_RDMA_WRITE, size);
        client->buffer.write(0, ByteVector(size));
        time_of(IBV_WR_RDMA_READ, size);
        CHECK((client->buffer.read(0, size) == message));
        CHECK((server->buffer.read(0, size) == message));
        return 8.0 * size / to_ns(time);
    }

    Kernel kernel{Kernel::Mode::embedded};
    Computer near{"near", kernel, 0};
    Computer far{"far", kernel, 1};
    End* client = nullptr;
    End* server = nullptr;
};

TEST_CASE("through TLM sockets, a memory that only annotates its latency gives line rate", "[tlm]") {
    Platform platform;
    platform.near.timing = platform.far.timing = {.annotates = 100ns};
    platform.run([&] { CHECK(platform.write_and_read_back(2U << 20U) == Approx(98.04).epsilon(0.03)); });
}

TEST_CASE("a TLM memory that waits holds the sender back by PFC, and nothing is lost", "[tlm]") {
    Platform platform;
    platform.far.timing = {.waits = 100ns};
    platform.run([&] {
        // 256 B in 100 ns. The ACK leaves while the credits' worth of the message is still on its way.
        CHECK(platform.write_and_read_back(2U << 20U) == Approx(20.48).epsilon(0.05));
    });
    CHECK(platform.near.nic.counter("rx_pause_ctrl_phy") > 0);
    CHECK(platform.far.nic.counter("rx_discards_phy") == 0);
    CHECK(platform.near.nic.counter("retransmitted_packets") == 0);
}

TEST_CASE("a TLM memory's time adds to a READ, whether it waits or annotates", "[tlm]") {
    Platform platform;
    platform.run([&] {
        platform.time_of(IBV_WR_RDMA_READ, 8);
        const double at_once = to_ns(platform.time_of(IBV_WR_RDMA_READ, 8));
        for (const MemoryTiming timing : {MemoryTiming{.annotates = 1us}, MemoryTiming{.waits = 1us}}) {
            platform.far.timing = timing;
            for (int again = 0; again < 20; ++again) {
                CHECK(to_ns(platform.time_of(IBV_WR_RDMA_READ, 8)) - at_once == Approx(1000).margin(25));
            }
        }
    });
}

TEST_CASE("the NIC's TLM targets refuse what PCIe cannot carry", "[tlm]") {
    Platform platform;
    platform.run([&] {
        ByteVector bytes(8);
        const auto takes = [&](auto& socket, std::uint64_t address, std::size_t length) {
            return transact(socket, tlm::TLM_READ_COMMAND, address, ByteSpan{bytes}.first(length)).ok;
        };
        CHECK_FALSE(takes(platform.near.bar, abi::bar_size - 4, 8));
        CHECK_FALSE(takes(platform.near.bar, UINT64_MAX - 3, 4));
        CHECK_FALSE(takes(platform.near.bar, 0, 0));
        CHECK_FALSE(takes(platform.near.config, 2, 4));
        CHECK_FALSE(takes(platform.near.config, 0, 3));
        CHECK_FALSE(takes(platform.near.nic.tx, 0, 8));
    });
}

}  // namespace rnicsim::test::platform_in_tlm
