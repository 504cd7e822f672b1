// Tables of policies that a parameter chooses by name.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace rnicsim {

template <class Interface, class... Arguments>
struct Named {
    template <class Policy>
    static constexpr Named of(std::string_view name) {
        return {name, [](Arguments... arguments) -> std::unique_ptr<Interface> {
                    return std::make_unique<Policy>(arguments...);
                }};
    }

    std::string_view name;
    std::unique_ptr<Interface> (*make)(Arguments...);
};

template <class Rows>
std::vector<std::string> names_in(const Rows& rows) {
    std::vector<std::string> names;
    names.reserve(rows.size());
    for (const auto& row : rows) {
        names.emplace_back(row.name);
    }
    return names;
}

template <class Rows>
const auto& row_named(const Rows& rows, const std::string& name) {
    for (const auto& row : rows) {
        if (row.name == name) {
            return row;
        }
    }
    throw std::invalid_argument{"there is no policy called " + name};
}

}  // namespace rnicsim
