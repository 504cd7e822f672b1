find_package(Catch2 REQUIRED)
find_package(rapidcheck REQUIRED)
include(Catch)

add_library(rnicsim_fuzz_target STATIC fuzz/bare_side.cpp fuzz/commands.cpp fuzz/direct_firmware.cpp fuzz/queues.cpp
            fuzz/target.cpp)
target_link_libraries(rnicsim_fuzz_target PUBLIC rnicsim_scenario)
add_library(rnicsim_fuzz_main OBJECT fuzz/main.cpp)
target_link_libraries(rnicsim_fuzz_main PUBLIC rnicsim_fuzz_target)
if(RNICSIM_FUZZ)
    # libFuzzer reads every counter after each input, so only the layers under test have them. Tracing comparisons
    # would not help it: the values that they see are not in the input.
    foreach(layer nic firmware wire)
        target_compile_options(rnicsim_${layer} PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
    endforeach()
    # libFuzzer without its main(), which SystemC has to run.
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR}.a
                    OUTPUT_VARIABLE libfuzzer OUTPUT_STRIP_TRAILING_WHITESPACE)
    add_executable(rnicsim_fuzz)
    target_link_libraries(rnicsim_fuzz PRIVATE rnicsim_main rnicsim_fuzz_main ${libfuzzer})
else()
    target_compile_options(rnicsim_fuzz_target PRIVATE -O0)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS sim/*.cpp models/*.cpp firmware/*.cpp driver/*.cpp frontends/*.cpp
     property/*.cpp workloads/*.cpp)
add_executable(rnicsim_tests support/main.cpp support/bench.cpp support/raw_bench.cpp ${sources}
               ../frontends/preload/loops/interpreter.cpp)
set_source_files_properties(support/main.cpp frontends/tlm_test.cpp ../frontends/preload/loops/interpreter.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(rnicsim_tests PRIVATE -O0)  # the time goes in the libraries, and the tests compile much faster
target_link_libraries(rnicsim_tests PRIVATE rnicsim_main rnicsim_fuzz_target rnicsim_tlm Catch2::Catch2 rapidcheck)

# SystemC elaborates once, so each test case is a process.
catch_discover_tests(rnicsim_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                     PROPERTIES TIMEOUT 600 SKIP_REGULAR_EXPRESSION "SKIPPED:" ENVIRONMENT RC_PARAMS=seed=1)

# The examples are built against the installed package, by frontends/test_package.py. This shows them to clang-tidy.
file(GLOB_RECURSE examples CONFIGURE_DEPENDS ../testbenches/examples/*.cpp)
add_library(rnicsim_examples OBJECT EXCLUDE_FROM_ALL ${examples})
set_target_properties(rnicsim_examples PROPERTIES UNITY_BUILD OFF)
target_link_libraries(rnicsim_examples PRIVATE rnicsim_library)
find_program(VERILATOR verilator REQUIRED)
execute_process(COMMAND ${VERILATOR} --getenv VERILATOR_ROOT OUTPUT_VARIABLE verilator_root
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
file(GLOB designs CONFIGURE_DEPENDS ../testbenches/examples/rtl/*.sv)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${designs})
foreach(design IN LISTS designs)
    execute_process(COMMAND ${VERILATOR} --cc --quiet-exit --Mdir ${CMAKE_CURRENT_BINARY_DIR}/verilated ${design}
                    COMMAND_ERROR_IS_FATAL ANY)
endforeach()
target_include_directories(rnicsim_examples SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/verilated ${verilator_root}/include)
