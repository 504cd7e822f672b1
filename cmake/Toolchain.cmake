set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Most of a file's compile time goes on its headers, so files are compiled a few at a time.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile the files of a layer in batches")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 8)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_FLAGS_DEBUG "-O0 -g1 -D_GLIBCXX_ASSERTIONS")

find_program(CCACHE ccache)
if(CCACHE)
    # With a base directory, a second checkout finds what the first has compiled.
    set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

# Fused multiply-add would make results depend on the processor and the optimiser.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    add_compile_options(-Wno-restrict)  # GCC 12 raises it inside its own std::string
endif()
if(RNICSIM_WERROR)
    add_compile_options(-Werror)
endif()
if(RNICSIM_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
endif()
if(RNICSIM_FUZZ AND RNICSIM_SANITIZE)
    # Nearly every access has a check. With a call each for its message, small functions are no longer inlined. The
    # check of dynamic types cannot do without that call, so it is left to the tests.
    add_compile_options(-fno-sanitize=vptr -fsanitize-trap=undefined -fsanitize-address-use-after-return=never
                        "SHELL:-mllvm -inline-threshold=600")
endif()
