// Reads from a trace what was done, and leaves out how the races between its blocks happened to end.
// docs/traces.md has the rules.
#pragma once

#include <set>

#include "frontends/cli/trace/by_queue.h"
#include "frontends/cli/trace/packets.h"

namespace rnicsim::cli {

/// What comes and goes with timing.
enum class Race : std::uint8_t { pause, mark, cnp, throttle, repeat, rnr_nak, ack, notification, coalesced };
inline constexpr auto race_names =
    std::to_array<std::string_view>({"pause frames", "ECN marks", "CNPs", "rate cuts", "packets sent again", "RNR NAKs",
                                     "ACKs", "CQ notifications", "coalesced CQEs"});

struct BehaviourRules {
    std::vector<std::string> only;
    /// So many control verbs, from the first, come from one thread, and so have one order.
    std::size_t verbs_of_set_up = 0;
    /// A run waits for its programs to end, but not for the servers of its other traffic.
    bool has_programs = false;
};

class BehaviourReader {
public:
    BehaviourReader(const std::filesystem::path& trace, BehaviourRules rules)
        : reader_{trace}, rules_{std::move(rules)} {}

    std::optional<QueuedEvent> next();

    // These are complete when `next` has come to the end.
    [[nodiscard]] std::size_t count_of(Race race) const { return races_.at(static_cast<std::size_t>(race)); }
    /// The ways in which verbs and requests have failed.
    [[nodiscard]] const std::set<std::string>& errors() const { return errors_; }
    [[nodiscard]] Time last_sent() const { return last_sent_; }

private:
    void take_verb(TracedEvent event);
    void take_cqe(TracedEvent event);
    void take_packet(TracedEvent event);
    void take_roce_packet(TracedEvent event);
    void take_answer(Race race, std::string key, TracedEvent event);
    void take_losses();

    /// Takes the CQE that the poll returns off those that wait.
    bool polls_a_send(const TracedEvent& poll);
    void count(Race race, const TracedEvent& event);
    /// True if the value with this name says that the event is a failure.
    bool note_error(const TracedEvent& event, std::string_view name);
    void emit(QueuedEvent event);
    /// For an event that may change places with any other.
    void emit_unordered(std::string value, TracedEvent event);

    TraceReader reader_;
    BehaviourRules rules_;
    std::deque<QueuedEvent> ready_;
    bool has_ended_ = false;
    PacketLedger packets_;
    /// By host, CQ and QP: for each CQE that is not polled yet, whether it is of the send queue.
    std::unordered_map<std::string, std::deque<bool>> unpolled_;
    std::array<std::size_t, race_names.size()> races_{};
    std::set<std::string> errors_;
    Time last_sent_ = never;
    Time last_{};
};

}  // namespace rnicsim::cli
