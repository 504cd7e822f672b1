// Lets libFuzzer drive the target from inside a software thread, since SystemC elaborates only once.
#include <iterator>
#include <sstream>

#include "sim/kernel/sanitizer.h"
#include "tests/fuzz/target.h"

extern "C" int LLVMFuzzerRunDriver(int* argc, char*** argv, int (*feed)(const std::uint8_t*, std::size_t));

// Recording a stack for each allocation is slow, and so is the fresh memory that a long quarantine takes. This one
// still spans many inputs. With fewer than two frames, leaks would go unreported.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const char* __asan_default_options() { return "malloc_context_size=2:quarantine_size_mb=8"; }

extern "C" int sc_main(int argc, char* argv[]) {
    using namespace rnicsim;
    sanitizer::add_main_stack();
    const char* settings = std::getenv("RNICSIM_FUZZ_SET");
    std::istringstream words{settings != nullptr ? settings : ""};
    System system{fuzz::configuration({std::istream_iterator<std::string>{words}, {}})};
    int status = 0;
    system.run([&] {
        static fuzz::Target target{system};
        status = LLVMFuzzerRunDriver(&argc, &argv, [](const std::uint8_t* bytes, std::size_t size) noexcept {
            target.feed({bytes, size});
            return 0;
        });
    });
    return status;
}
