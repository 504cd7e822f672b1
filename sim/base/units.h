// Quantities as types. All are integers, so that a run gives the same result on every compiler.
#pragma once

#include <chrono>
#include <compare>
#include <cstdint>

namespace rnicsim {

using namespace std::chrono_literals;

using Time = std::chrono::duration<std::int64_t, std::pico>;
inline constexpr Time never = Time::max();

/// For the tightest loops, in which the references of `std::max` would keep values out of registers.
constexpr Time later_of(Time a, Time b) { return a < b ? b : a; }

/// Holds products of two quantities, which pass 64 bits.
__extension__ using WideInt = __int128;

template <class Tag>
class Quantity {
public:
    constexpr Quantity() = default;
    template <std::integral Integer>
    constexpr explicit Quantity(Integer count) : count_{static_cast<std::int64_t>(count)} {}

    [[nodiscard]] constexpr std::int64_t count() const { return count_; }

    constexpr Quantity& operator+=(Quantity other) {
        count_ += other.count_;
        return *this;
    }
    constexpr Quantity& operator-=(Quantity other) {
        count_ -= other.count_;
        return *this;
    }
    friend constexpr Quantity operator+(Quantity a, Quantity b) { return a += b; }
    friend constexpr Quantity operator-(Quantity a, Quantity b) { return a -= b; }
    template <std::integral Integer>
    friend constexpr Quantity operator*(Quantity a, Integer times) {
        return Quantity{a.count_ * static_cast<std::int64_t>(times)};
    }
    friend constexpr bool operator==(Quantity, Quantity) = default;
    friend constexpr std::strong_ordering operator<=>(Quantity a, Quantity b) { return a.count_ <=> b.count_; }

private:
    std::int64_t count_ = 0;
};

using Bytes = Quantity<struct BytesTag>;
using Cycles = Quantity<struct CyclesTag>;
using BitRate = Quantity<struct BitRateTag>;          ///< Bits per second.
using MessageRate = Quantity<struct MessageRateTag>;  ///< Messages per second.
using Frequency = Quantity<struct FrequencyTag>;      ///< Hertz.

/// How long `count` things take at `per_second`, rounded up to a picosecond.
constexpr Time time_for(std::int64_t count, std::int64_t per_second) {
    if (constexpr std::int64_t fits_64_bits = 4'000'000; count <= fits_64_bits) [[likely]] {
        return Time{(count * std::pico::den + per_second - 1) / per_second};
    }
    return Time{static_cast<std::int64_t>((WideInt{count} * std::pico::den + per_second - 1) / per_second)};
}
constexpr Time operator/(Bytes size, BitRate rate) { return time_for(size.count() * 8, rate.count()); }
/// Rounded down.
constexpr Bytes operator*(BitRate rate, Time time) {
    return Bytes{static_cast<std::int64_t>(WideInt{time.count()} * rate.count() / 8 / std::pico::den)};
}
constexpr Time operator/(Cycles cycles, Frequency clock) { return time_for(cycles.count(), clock.count()); }

/// `size / rate`, for a caller whose sizes mostly repeat.
class TransferTime {
public:
    explicit TransferTime(BitRate rate) : rate_{rate} {}

    Time of(Bytes size) {
        if (size != last_size_) {
            last_size_ = size;
            last_time_ = size / rate_;
        }
        return last_time_;
    }

private:
    BitRate rate_;
    Bytes last_size_;
    Time last_time_{};
};

constexpr double to_ns(Time time) { return static_cast<double>(time.count()) / 1e3; }
constexpr double to_cycles(double ns, Frequency clock) { return ns * static_cast<double>(clock.count()) / 1e9; }
constexpr std::uint32_t to_u32(Bytes size) { return static_cast<std::uint32_t>(size.count()); }

using Literal = unsigned long long;
constexpr Time operator""_ps(Literal n) { return Time{static_cast<std::int64_t>(n)}; }
constexpr Bytes operator""_B(Literal n) { return Bytes{n}; }
constexpr Bytes operator""_KiB(Literal n) { return Bytes{n << 10U}; }
constexpr Bytes operator""_MiB(Literal n) { return Bytes{n << 20U}; }
constexpr Bytes operator""_GiB(Literal n) { return Bytes{n << 30U}; }
constexpr Cycles operator""_cycles(Literal n) { return Cycles{n}; }
constexpr BitRate operator""_kbps(Literal n) { return BitRate{n * 1'000}; }
constexpr BitRate operator""_Mbps(Literal n) { return BitRate{n * 1'000'000}; }
constexpr BitRate operator""_Gbps(Literal n) { return BitRate{n * 1'000'000'000}; }
constexpr Frequency operator""_MHz(Literal n) { return Frequency{n * 1'000'000}; }

template <std::unsigned_integral T>
constexpr T divide_up(T value, std::type_identity_t<T> unit) {
    return value / unit + (value % unit != 0 ? 1 : 0);
}
template <std::unsigned_integral T>
constexpr T round_up(T value, std::type_identity_t<T> unit) {
    return divide_up(value, unit) * unit;
}

}  // namespace rnicsim
