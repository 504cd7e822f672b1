#include "sim/base/registry.h"

#include <fmt/core.h>

namespace rnicsim {
namespace {

bool& users_block_was_made() {
    static bool was_made = false;
    return was_made;
}

}  // namespace

void Registry::add(BlockType type) {
    const std::string& name = type.name;
    if (name.empty() || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
        throw std::invalid_argument{fmt::format("\"{}\" cannot name a {}; allowed: a-z, 0-9 and _", name, kind_)};
    }
    for (const BlockType& other : types_) {
        if (other.name == name) {
            throw std::invalid_argument{fmt::format("there already is a {} called {}", kind_, name)};
        }
    }
    types_.push_back(std::move(type));
}

void Registry::add_before_main(BlockType type) {
    try {
        add(std::move(type));
    } catch (const std::invalid_argument& error) {
        refusal_ = error.what();
    }
}

const std::vector<BlockType>& Registry::types() const {
    if (!refusal_.empty()) {
        throw BrokenContract{"RNICSIM_REGISTER: " + refusal_};
    }
    return types_;
}

std::shared_ptr<Block> Registry::make(std::size_t index, const BlockSite& context, const std::any& params) const {
    users_block_was_made() |= index >= built_in_;
    return types().at(index).make(context, params);
}

bool Registry::has_made_users_block() { return users_block_was_made(); }

BlockSettings::BlockSettings(const Registry& registry) : registry_{&registry} {
    for (const BlockType& each : registry.types()) {
        params_.push_back(each.default_params);
    }
}

void BlockSettings::describe_one(std::size_t index, Schema& s) {
    if (const BlockType& block = type(index); block.describe_params != nullptr) {
        s.with_prefix(block.name + '_', [&] { block.describe_params(params_[index], s); });
    }
}

void BlockSettings::describe(Schema& s) {
    for (std::size_t index = 0; index < count(); ++index) {
        describe_one(index, s);
    }
}

void BlockSettings::declare_counters(Counters& counters) const {
    for (const BlockType& each : registry_->types()) {
        if (each.declare_counters != nullptr) {
            each.declare_counters({counters, each.name});
        }
    }
}

void BlockChoice::describe(Schema& s, std::string_view key, std::string_view description) {
    std::vector<std::string> names;
    for (std::size_t index = 0; index < count(); ++index) {
        names.push_back(type(index).name);
    }
    s.choice(key, name_, names, description);
    BlockSettings::describe(s);
}

void BlockChoice::choose(const std::string& name) { name_ = type(index_of(name)).name; }

std::vector<std::string> BlockChoice::idle_keys() const {
    BlockChoice copy = *this;  // a schema binds to values that it may change
    Schema schema;
    for (std::size_t index = 0; index < count(); ++index) {
        if (type(index).name != name_) {
            copy.describe_one(index, schema);
        }
    }
    return schema.keys();
}

std::size_t BlockChoice::index_of(const std::string& name) const {
    for (std::size_t index = 0; index < count(); ++index) {
        if (type(index).name == name) {
            return index;
        }
    }
    throw std::invalid_argument{"no block of this kind is called " + name};
}

}  // namespace rnicsim
