// A byte that changes in a receiver's memory, where no CRC sees it, fails the workload.
#include <nlohmann/json.hpp>

#include "frontends/scenario/scenario.h"
#include "testbenches/workloads/workloads.h"
#include "tests/support/catch.h"

namespace rnicsim {
namespace {

struct DamagedRun {
    /// Changes one byte of the 20th large write to host1's memory, just after its commit.
    explicit DamagedRun(const std::string& toml) {
        const Scenario scenario = make_scenario(parse_document(toml, "test", "testbenches/scenarios"));
        const WorkloadTables tables = scenario.workloads.rehearsed(scenario.system);
        System system{scenario.system};
        Workloads workloads{system, tables};
        system.run([&] {
            workloads.set_up();
            workloads.start();
            host::Memory& memory = system.host(1).memory();
            Thread& self = system.kernel().current();
            std::optional<host::DeviceWrite> victim;
            int writes = 0;
            memory.watch(
                [&](const host::DeviceWrite& write) {
                    if (write.length >= 256 && ++writes == 20) {
                        victim = write;
                        self.wake_by(write.commit);
                    }
                },
                [&] { self.block("a write"); });
            std::uint8_t byte = 0;
            memory.read(victim.value().address + 100, span_of(byte));
            byte ^= 1U;
            memory.write(victim->address + 100, view_of(byte));
        });
        results = workloads.all().front().workload->results();
        failures = workloads.all().front().workload->failures({});
    }

    Json results;
    std::vector<std::string> failures;
};

TEST_CASE("a wrong byte in a partial sum spoils that chunk of every rank's result", "[collective]") {
    const DamagedRun run{"hosts = 4\n[[collective]]\nname = 'c'\nop = 'all_reduce'\nsize = '256KiB'\n"};
    CHECK(run.results.at("operations") == 1);
    CHECK(run.results.at("wrong_chunks") == 4);
    CHECK(run.failures == std::vector<std::string>{"collective \"c\": 4 chunks of the results had wrong bytes"});
}

TEST_CASE("a wrong byte in one flow of some traffic is found", "[traffic]") {
    const DamagedRun run{"[[traffic]]\nname = 't'\ncdf = 'flow_sizes.txt'\nload = 0.5\nduration = '100us'\n"};
    CHECK(run.results.at("flows") > 1);
    CHECK(run.results.at("wrong_flows") == 1);
    CHECK(run.failures == std::vector<std::string>{"traffic \"t\": 1 flows arrived with wrong bytes"});
}

}  // namespace
}  // namespace rnicsim
