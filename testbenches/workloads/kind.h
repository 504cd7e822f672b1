// A kind of workload: everything that the rest of the simulator knows about one array of tables in a scenario. Each
// kind implements this in its own folder, and has a line in kinds.cpp.
#pragma once

#include <memory>
#include "testbenches/workloads/support/host_use.h"
#include "testbenches/workloads/support/json.h"
#include "testbenches/workloads/support/settings.h"
#include "testbenches/workloads/support/unused_rule.h"

namespace rnicsim {

class TableReader;
class Workload;
class Workloads;
struct MemoryEstimate;
struct SummarySection;

/// A field of a kind's results that gets a tile on pages, and a column and a curve in sweeps. Fields with the common
/// names, such as `goodput_gbps` and `latency_ns`, get those without being listed.
struct Figure {
    std::string field;
    std::string title;          ///< Of its curve, such as "Connections".
    std::string unit;           ///< Such as "a second". A tile's caption is the title in lower case and the unit.
    bool is_in_traces = false;  ///< Whether reference traces store it, so that a check can say how it has changed.
};

struct KindFacts {
    /// Results and summaries list the kinds in this order, and within one role in the order of kinds.cpp.
    enum class Role : std::uint8_t {
        main,  ///< Its key is in every results.json, even if the scenario has no such table.
        other,
        feed,  ///< It only sends `frames` to an Ethernet driver, which does the measuring.
    };

    std::string table;    ///< The name in `[[...]]`, which also begins its keys in `--set`.
    std::string results;  ///< The key in results.json that holds an object for each table.
    std::string title;    ///< Stands before a table's name on pages.
    std::string count;    ///< The field of its results that says how much it has done, such as "messages".
    Role role = Role::other;
    std::vector<Figure> figures;
    /// Which of `has_ethernet_driver`, `gets_captured_frames`, `has_processes`, `has_connection_manager`,
    /// `calls_rdma_cm` and `listens_in_a_process` a table can set. The notes on unused settings name kinds by this.
    HostUse may_use;
    /// Whether creating and destroying objects is what it measures, so that a trace check times those verbs too.
    bool control_verbs_are_traffic = false;
};

/// One kind, with the tables of that kind that a scenario has. Kinds derive from `KindOf`, which holds the tables.
class WorkloadKind {
public:
    using TableVisitor = std::function<void(std::size_t index, const std::string& name, const Schema& values)>;

    explicit WorkloadKind(KindFacts own) : facts{std::move(own)} {}
    virtual ~WorkloadKind() = default;

    // Before the run.

    /// Reads one more table, checks it against the system, and charges the reader's budget. Throws BadInput.
    virtual void read(const TableSettings& table, TableReader& reader) = 0;
    /// Marks what the tables ask of each host.
    virtual void use_hosts(const SystemConfig& system, std::vector<HostUse>& hosts) const = 0;
    /// When the keys of one table have no effect. The rules name them without the kind.
    [[nodiscard]] virtual UnusedRules unused_rules(std::size_t /*index*/, const SystemConfig& /*system*/) const {
        return {};
    }
    virtual void estimate_memory(const SystemConfig& system, MemoryEstimate& estimate) const = 0;
    /// The files that the tables read, which a run must not overwrite.
    [[nodiscard]] virtual std::vector<std::string> input_files() const { return {}; }
    /// Whether any table runs for a given time, so that a change of timing alone changes how much it sends.
    [[nodiscard]] virtual bool runs_for_a_time() const { return false; }
    /// Whether the order of events can decide what a table sends or receives.
    [[nodiscard]] virtual bool depends_on_order() const { return false; }

    // The run.

    /// For what must be simulated apart from the run, in a child process. No System exists yet.
    virtual void rehearse(const SystemConfig& /*system*/) {}
    /// Makes the workload of one table, before time zero. `all` has the system, and what workloads share.
    [[nodiscard]] virtual std::unique_ptr<Workload> create(std::size_t index, Workloads& all) const = 0;

    // After the run. The results may be stored ones, from an earlier release too, and the kind then has no tables.

    /// Fills the section of the summary about the workload `name`. `all` has the results of each workload of this
    /// kind. The section comes with its key and a title, and is left out if it gets no rows.
    virtual void summarise(SummarySection& /*section*/, const std::string& /*name*/, const Json& /*all*/) const {}
    /// What went wrong, by one workload's results, in phrases such as "3 commands failed".
    [[nodiscard]] virtual std::vector<std::string> losses(const Json& /*results*/) const { return {}; }
    /// Fields that a workload's results leave out when they are 0, and that expectations may name all the same.
    [[nodiscard]] virtual std::vector<std::string> omitted_zeros() const { return {}; }

    // `KindOf` implements the rest.

    [[nodiscard]] virtual std::size_t size() const = 0;
    /// Describes the keys of a table, with their default values.
    virtual void describe(Schema& s) = 0;
    virtual void for_each_table(const TableVisitor& visit) = 0;
    /// `other` must be of the same kind.
    virtual void copy_tables_of(const WorkloadKind& other) = 0;

    const KindFacts facts;
};

/// `Params` is one table. It has a `name`, and a `describe(Schema&)` that declares its keys.
template <class Params>
class KindOf : public WorkloadKind {
public:
    using WorkloadKind::WorkloadKind;

    [[nodiscard]] std::size_t size() const final { return tables.size(); }
    void describe(Schema& s) final { defaults_.describe(s); }
    void for_each_table(const TableVisitor& visit) final {
        for (std::size_t index = 0; index < tables.size(); ++index) {
            visit(index, tables[index].name, schema_of(tables[index]));
        }
    }
    void copy_tables_of(const WorkloadKind& other) final { tables = dynamic_cast<const KindOf&>(other).tables; }

    std::vector<Params> tables;

private:
    Params defaults_;
};

/// For `WorkloadKind::losses`: adds a phrase such as "3 commands failed" if `count` is above 0.
void add_loss(std::vector<std::string>& losses, double count, std::string_view what);

/// The workloads of a scenario: every kind, each with its tables. A copy has tables of its own.
class WorkloadTables {
public:
    /// Every kind in the order of kinds.cpp, with no tables.
    WorkloadTables();
    WorkloadTables(const WorkloadTables& other) : WorkloadTables{} { *this = other; }
    WorkloadTables& operator=(const WorkloadTables& other);
    ~WorkloadTables() = default;

    [[nodiscard]] auto begin() const { return kinds_.begin(); }
    [[nodiscard]] auto end() const { return kinds_.end(); }
    /// The kinds in the order in which results and summaries list them.
    [[nodiscard]] std::vector<const WorkloadKind*> by_role() const;
    [[nodiscard]] bool has_tables() const;
    /// A copy after each kind's `rehearse`, from which workloads can be created.
    [[nodiscard]] WorkloadTables rehearsed(const SystemConfig& system) const;

    /// The tables of one kind, for code that is about that kind alone.
    template <class Params>
    std::vector<Params>& of() {
        return find<Params>().tables;
    }
    template <class Params>
    [[nodiscard]] const std::vector<Params>& of() const {
        return find<Params>().tables;
    }

private:
    template <class Params>
    [[nodiscard]] KindOf<Params>& find() const {
        for (const auto& kind : kinds_) {
            if (auto* found = dynamic_cast<KindOf<Params>*>(kind.get())) {
                return *found;
            }
        }
        throw std::logic_error{"no kind in kinds.cpp has tables of this type"};
    }

    std::vector<std::unique_ptr<WorkloadKind>> kinds_;
};

/// Every kind with no tables, for code that has no scenario at hand.
const WorkloadTables& workload_kinds();

}  // namespace rnicsim
