#include "models/host/memory.h"

#include "models/fabric/frame.h"
#include "sim/base/random.h"
#include "tests/support/catch.h"

namespace rnicsim::test {
namespace {

/// A few runs of the pattern, or zeros, for a place in a page.
ByteView some_known(Random& random, std::uint32_t offset, std::uint32_t length) {
    return random.chance(0.25) ? host::blank_bytes(length) : host::pattern_at(offset + 8190 * random.below(3), length);
}

std::pair<std::uint32_t, std::uint32_t> some_range(Random& random) {
    const std::uint64_t grain = random.chance(0.9) ? page_size / 4 : 1;
    const std::uint64_t first = random.chance(0.4) ? 0 : random.below(page_size / grain);
    const std::uint64_t grains = page_size / grain - first;
    return {first * grain, (random.chance(0.4) ? grains : 1 + random.below(grains)) * grain};
}

}  // namespace

TEST_CASE("a page that refers to known bytes reads and compares as if it had its own", "[property]") {
    Random random{1, "writes"};
    host::PageContent page;
    ByteVector model(page_size);
    int referred = 0;
    for (int step = 0; step < 20'000; ++step) {
        // Views of known bytes, copies of them, and copies with one wrong bit.
        const auto [offset, length] = some_range(random);
        const ByteView known = some_known(random, offset, length);
        ByteVector copy{known.begin(), known.end()};
        copy[random.below(length)] ^= static_cast<std::uint8_t>(random.below(2));
        const ByteView bytes = random.chance(0.2) ? ByteView{copy} : known;
        page.write(offset, bytes);
        copy_bytes(bytes, ByteSpan{model}.subspan(offset));

        const auto [from, size] = some_range(random);
        const std::uint8_t* truth = &model[from];
        ByteVector found(size, 0x55);
        page.read(from, found);
        REQUIRE(std::memcmp(found.data(), truth, size) == 0);
        REQUIRE(page.holds(from, found));
        const ByteView guess = some_known(random, from, size);
        REQUIRE(page.holds(from, guess) == (std::memcmp(guess.data(), truth, size) == 0));
        if (const ByteView view = page.pattern_in(from, size); !view.empty()) {
            REQUIRE(std::memcmp(view.data(), truth, size) == 0);
            ++referred;
        }
    }
    CHECK(referred > 2000);
}

TEST_CASE("a check of known bytes catches those that are corrupt or missing or stale or misplaced") {
    const auto passes = [](const std::vector<std::pair<std::uint32_t, ByteView>>& writes) {
        host::PageContent page;
        page.write(0, host::pattern_at(77, page_size));  // an earlier message
        for (const auto& [offset, bytes] : writes) {
            page.write(offset, bytes);
        }
        return page.holds(0, host::pattern_at(5000, page_size));
    };
    const ByteView head = host::pattern_at(5000, 2048);
    const ByteView tail = host::pattern_at(7048, 2048);
    ByteVector corrupt{tail.begin(), tail.end()};
    corrupt[1000] ^= 4U;
    CHECK(passes({{0, head}, {2048, tail}}));
    CHECK(passes({{2048, tail}, {0, head}}));
    CHECK_FALSE(passes({{0, head}, {2048, corrupt}}));
    CHECK_FALSE(passes({{0, head}, {2048, tail.first(2047)}}));
    CHECK_FALSE(passes({}));
    CHECK_FALSE(passes({{0, tail}, {2048, head}}));
    CHECK_FALSE(passes({{0, head}, {2047, tail}}));
}

TEST_CASE("a read keeps a reference only to pieces that follow each other in the pattern") {
    ByteVector buffer(3000);
    const ByteSpan into{buffer};
    host::KnownStart start{buffer.data()};
    CHECK(start.extend(host::pattern_at(8000, 1000), into.first(1000)));
    CHECK_FALSE(start.extend(host::pattern_at(9001, 1000), into.subspan(1000, 1000)));
    CHECK_FALSE(start.extend(host::pattern_at(9000, 1000), into.subspan(2000, 1000)));
    CHECK(start.extend(host::pattern_at(9000, 1000), into.subspan(1000, 1000)));
    CHECK(std::ranges::equal(start.bytes, host::pattern_at(8000, 2000)));
}

TEST_CASE("a frame whose payload is a reference has all its bytes for whoever looks and loses it when damaged") {
    const wire::RoceHeaders headers{.source_ip = wire::gid_of(1U),
                                    .destination_ip = wire::gid_of(2U),
                                    .opcode = wire::opcode_for(wire::Operation::send)};
    const ByteView payload = host::pattern_at(12, 1001);
    ByteVector whole(wire::frame_size(headers, 1001));
    copy_bytes(payload, wire::encode(headers, 1001, whole));
    wire::seal(whole);

    fabric::Frame frame;
    frame.reset(length_of(whole));
    frame.seal_when_seen(wire::encode(headers, 1001, frame.bytes()), payload);
    wire::RocePacket packet;
    REQUIRE(frame.decode(packet) == wire::Verdict::valid);
    CHECK(packet.payload.data() == payload.data());
    CHECK(std::ranges::equal(std::as_const(frame).bytes(), whole));

    frame.bytes()[500] ^= 1U;
    CHECK(frame.decode(packet) == wire::Verdict::bad_icrc);
    CHECK_FALSE(std::ranges::equal(packet.payload, payload));
}

}  // namespace rnicsim::test
