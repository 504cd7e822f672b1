# What the libraries need. The installed package reads this file too.
find_package(PkgConfig REQUIRED)
pkg_check_modules(SystemC REQUIRED IMPORTED_TARGET systemc)
pkg_check_modules(Isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(Pcap REQUIRED IMPORTED_TARGET libpcap)
pkg_check_modules(Archive REQUIRED IMPORTED_TARGET libarchive)
find_package(Boost 1.74 REQUIRED)
find_package(fmt REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_path(VERBS_HEADERS infiniband/verbs.h REQUIRED)

# Clang and GCC, which built Debian's library, give one of fmt's templates different names.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
endif()

# Debian builds SystemC as C++17, and the library refuses to link against headers that think otherwise.
target_compile_definitions(PkgConfig::SystemC INTERFACE SC_CPLUSPLUS=201703L SC_INCLUDE_DYNAMIC_PROCESSES)
