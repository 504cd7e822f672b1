// The NIC with its firmware, PCIe function and Ethernet port, for a platform that is not rnicsim's.
// docs/tlm.md describes the sockets. They take blocking transport; there is no DMI and no debug transport.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <tlm>
#include <vector>

namespace rnicsim {

class TlmNic final : public sc_core::sc_module {
public:
    tlm::tlm_target_socket<> config{"config"};  ///< The configuration space, in aligned words.
    tlm::tlm_target_socket<> bar{"bar"};        ///< BAR 0, by offset.
    tlm::tlm_initiator_socket<> dma{"dma"};     ///< Reads, writes and MSI-X messages, a TLP each.
    tlm::tlm_initiator_socket<> tx{"tx"};       ///< A write for each frame, without FCS.
    tlm::tlm_target_socket<> rx{"rx"};

    /// `settings` are as for `--set`. The NIC has the MAC address and the settings of the host with this `index`.
    explicit TlmNic(const sc_core::sc_module_name& name, const std::vector<std::string>& settings = {},
                    unsigned index = 0);
    ~TlmNic() override;

    /// A counter of the NIC, its function or its port, by its name in docs/counters.md.
    [[nodiscard]] std::uint64_t counter(std::string_view name) const;

private:
    struct Board;
    std::unique_ptr<Board> board_;
};

}  // namespace rnicsim
