// The implementations that each kind of block has, built in or a user's, and a configuration's choice among them.
#pragma once

#include <any>
#include <functional>
#include <vector>

#include "sim/base/block.h"
#include "sim/base/schema.h"

namespace rnicsim {

/// One implementation, with its type erased. `block_type` in register_block.h makes it from a class.
struct BlockType {
    using Make = std::function<std::shared_ptr<Block>(const BlockSite& context, const std::any& params)>;

    std::string name;
    Make make;
    bool is_clocked = false;
    std::any default_params;
    void (*describe_params)(std::any& params, Schema& schema) = nullptr;
    void (*declare_counters)(const BlockCounters& counters) = nullptr;
};

/// The implementations of one interface. Built-in ones are listed where the registry is made, because a linker drops
/// self-registering objects from an archive.
class Registry : NonMovable {
public:
    /// `kind` is what messages call such a block, as in "rate limiter". The first of `built_in` is the default.
    Registry(std::string kind, std::vector<BlockType> built_in)
        : kind_{std::move(kind)}, types_{std::move(built_in)}, built_in_{types_.size()} {}

    /// Throws std::invalid_argument if the name is taken, or has anything but lower-case letters, digits and '_'.
    void add(BlockType type);
    /// For use before `main`, where nothing could catch an exception: `types` throws it instead.
    void add_before_main(BlockType type);

    [[nodiscard]] const std::string& kind() const { return kind_; }
    [[nodiscard]] const std::vector<BlockType>& types() const;
    /// An instance of one of the `types`.
    [[nodiscard]] std::shared_ptr<Block> make(std::size_t index, const BlockSite& context,
                                              const std::any& params) const;
    /// Whether any registry of this process has made a block that is not built in.
    [[nodiscard]] static bool has_made_users_block();

private:
    std::string kind_;
    std::vector<BlockType> types_;
    std::size_t built_in_;
    std::string refusal_;
};

/// The parameters of every implementation in a registry. It is a value, so that each host can have its own.
class BlockSettings {
public:
    explicit BlockSettings(const Registry& registry);

    /// Each key begins with the name of its block, as in `dcqcn_min_rate`.
    void describe(Schema& s);
    /// Those of all implementations, so that results have the same counters whichever is chosen.
    void declare_counters(Counters& counters) const;

    /// An instance of each implementation.
    template <class Interface>
    [[nodiscard]] std::vector<BlockHandle<Interface>> make_each(typename Interface::Context context) const {
        std::vector<BlockHandle<Interface>> all;
        for (std::size_t index = 0; index < params_.size(); ++index) {
            context.place = type(index).name;
            all.push_back(make_one<Interface>(index, context));
        }
        return all;
    }

protected:
    [[nodiscard]] std::size_t count() const { return params_.size(); }
    [[nodiscard]] const BlockType& type(std::size_t index) const { return registry_->types().at(index); }
    void describe_one(std::size_t index, Schema& s);

    template <class Interface>
    [[nodiscard]] BlockHandle<Interface> make_one(std::size_t index, const typename Interface::Context& context) const {
        declare_counters(*context.counters);
        return {std::static_pointer_cast<Interface>(registry_->make(index, context, params_[index])),
                context.host + ": the " + registry_->kind() + ' ' + type(index).name, type(index).is_clocked};
    }

private:
    const Registry* registry_;
    std::vector<std::any> params_;
};

/// The same, with one implementation chosen.
class BlockChoice : BlockSettings {
public:
    explicit BlockChoice(const Registry& registry) : BlockSettings{registry}, name_{type(0).name} {}

    /// Declares `key`, whose values are the names of the implementations, and then their parameters.
    void describe(Schema& s, std::string_view key, std::string_view description);

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] bool is_default() const { return name_ == type(0).name; }
    /// Throws std::invalid_argument if there is none of that name.
    void choose(const std::string& name);
    /// The keys of the implementations that are not chosen.
    [[nodiscard]] std::vector<std::string> idle_keys() const;

    template <class Interface>
    [[nodiscard]] BlockHandle<Interface> make(const typename Interface::Context& context) const {
        return make_one<Interface>(index_of(name_), context);
    }

private:
    [[nodiscard]] std::size_t index_of(const std::string& name) const;

    std::string name_;
};

}  // namespace rnicsim
