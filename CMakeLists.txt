cmake_minimum_required(VERSION 4.4)
project(sumac VERSION 0.1.0 DESCRIPTION "Distributed group-by, rollup and pivot for logs and CSV" LANGUAGES C)

# GCC builds the product. Clang builds only the sanitizers, the fuzzers and the NEON test.
set(minimum_version_GNU 16)
set(minimum_version_Clang 22)
set(minimum_version ${minimum_version_${CMAKE_C_COMPILER_ID}})
if(NOT minimum_version OR CMAKE_C_COMPILER_VERSION VERSION_LESS minimum_version)
    message(FATAL_ERROR "sumac requires GCC 16 or Clang 22, not ${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}. "
                        "deploy/quickstart installs GCC 16.")
endif()

option(SUMAC_TESTS "Build the tests" OFF)
option(SUMAC_WERROR "Treat warnings in the source as errors" OFF)
option(SUMAC_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_FLAGS_RELEASE "-O3 -g1 -fno-tree-slp-vectorize")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include(GNUInstallDirs)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_search_module(MSGPACK REQUIRED IMPORTED_TARGET msgpack-c msgpack)
pkg_check_modules(LIBS REQUIRED IMPORTED_TARGET libzstd libisal libxxhash gmp libpcre2-8 libutf8proc)
# Loaded on first use: linking them would triple the start-up time of every job.
pkg_check_modules(LAZY REQUIRED libcurl liblz4 liblzma expat libzmq)

include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${LAZY_INCLUDE_DIRS})
add_compile_definitions(_GNU_SOURCE SUMAC_VERSION="${PROJECT_VERSION}")
# A fused multiply-add would make results depend on the CPU.
add_compile_options(-ffp-contract=off)
add_link_options(LINKER:--as-needed)
if(SUMAC_SANITIZE)
    # UBSan continues after a finding, so one run reports all of them. Any report fails its test.
    add_compile_options(-O1 -fsanitize=address,undefined -fno-omit-frame-pointer)
    # Edge counters cost little, and let the fuzzers share this build.
    add_compile_options(-fsanitize-coverage=inline-8bit-counters,pc-table)
    add_link_options(-fsanitize=address,undefined)
endif()

function(sumac_enable_warnings target)
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion -Wshadow $<$<BOOL:${SUMAC_WERROR}>:-Werror>)
endfunction()

# A layer is a static library of every source file in `directory` except main.c.
function(sumac_add_layer directory)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${directory}/*.c)
    list(FILTER sources EXCLUDE REGEX "/main\\.c$")
    if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
        set(avx2_flags -mavx2 -mfma -mbmi -mbmi2 -maes -mpclmul -mpopcnt -mlzcnt)
        set(avx512_flags ${avx2_flags} -mavx512bw -mavx512vl -mavx512vbmi2)
        foreach(level avx2 avx512)
            set(kernels ${sources})
            list(FILTER kernels INCLUDE REGEX "_${level}\\.c$")
            set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "${${level}_flags}")
        endforeach()
    else()
        list(FILTER sources EXCLUDE REGEX "_avx(2|512)\\.c$")
    endif()
    if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
        list(FILTER sources EXCLUDE REGEX "_neon\\.c$")
    endif()
    add_library(sumac_${directory} STATIC ${sources})
    target_link_libraries(sumac_${directory} PUBLIC ${ARGN})
    sumac_enable_warnings(sumac_${directory})
endfunction()

function(sumac_add_program name directory)
    add_executable(${name} ${directory}/main.c)
    target_link_libraries(${name} PRIVATE sumac_${directory})
    sumac_enable_warnings(${name})
    install(TARGETS ${name})
endfunction()

sumac_add_layer(common PkgConfig::LIBS Threads::Threads m ${CMAKE_DL_LIBS})
sumac_add_layer(proto sumac_common PkgConfig::MSGPACK)
# Link ZeroMQ's C++ runtime: if dlopen loads it and an allocation fails, it terminates the process without a cause.
target_link_options(sumac_proto INTERFACE LINKER:--push-state,--no-as-needed,-l:libstdc++.so.6,--pop-state)
sumac_add_layer(worker sumac_proto)
sumac_add_layer(coordinator sumac_proto)
sumac_add_program(sumac coordinator)
sumac_add_program(sumac-worker worker)
include(coordinator/cli/manual.cmake)
include(deploy/package.cmake)

if(SUMAC_TESTS)
    add_subdirectory(tests)
endif()
