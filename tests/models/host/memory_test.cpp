#include "models/host/memory.h"

#include "sim/base/random.h"
#include "tests/support/catch.h"

namespace rnicsim::test {

TEST_CASE("pages that refer to known bytes read and compare as if each had its own", "[property]") {
    Kernel kernel;
    TraceWriter trace;
    Scope scope{kernel, trace, "host0", 1};
    host::Memory memory{scope};
    const std::array pages{memory.allocate_page(), memory.allocate_page(), memory.allocate_page()};
    std::vector<ByteVector> model(pages.size(), ByteVector(page_size));
    Random random{1, "writes"};
    for (int step = 0; step < 3000; ++step) {
        // Whole pages and quarters of a few places in the pattern, or of zeros, of which some have one wrong bit.
        const std::uint32_t length = random.chance(0.3) ? page_size : page_size / 4;
        const std::uint64_t offset = random.below(page_size / length) * length;
        const ByteView known =
            random.chance(0.2) ? host::blank_bytes(length) : host::pattern_at(offset + 8190 * random.below(2), length);
        ByteVector bytes{known.begin(), known.end()};
        bytes[random.below(length)] ^= random.chance(0.1) ? 1U : 0U;
        const std::size_t written = random.below(pages.size());
        memory.write(pages.at(written) + offset, bytes);
        copy_bytes(bytes, ByteSpan{model[written]}.subspan(offset));

        for (std::size_t page = 0; page < pages.size(); ++page) {
            ByteVector found(page_size);
            memory.read(pages.at(page), found);
            REQUIRE((found == model[page]));
            for (const ByteView expected :
                 {host::blank_bytes(page_size), host::pattern_at(0, page_size), host::pattern_at(8190, page_size)}) {
                REQUIRE(memory.holds(pages.at(page), expected, false) ==
                        (std::memcmp(expected.data(), found.data(), page_size) == 0));
            }
        }
    }
}

}  // namespace rnicsim::test
