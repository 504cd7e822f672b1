#include "sim/base/counters.h"

#include "sim/base/text.h"

namespace rnicsim {

Counter Counters::declare(const std::string& name, std::string description) {
    Entry& entry = entries_[name];
    entry.description = std::move(description);
    if (entry.value == nullptr) {
        entry.value = &values_.emplace_back();
    }
    return Counter{*entry.value};
}

void Counters::derive(const std::string& name, std::string description, std::function<std::uint64_t()> source) {
    entries_[name] = {std::move(description), nullptr, std::move(source)};
}

std::uint64_t Counters::value(std::string_view name) const {
    const auto found = entries_.find(name);
    if (found == entries_.end()) {
        throw BadInput{"there is no counter called " + std::string{name}};
    }
    return found->second.read();
}

}  // namespace rnicsim
