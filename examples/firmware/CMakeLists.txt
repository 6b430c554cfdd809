# cmake -B build --toolchain toolchains/cortex-m3.cmake && cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 3.21)
project(ticks C)

add_executable(ticks main.c start.c cortex-m/board.c)
target_link_options(ticks PRIVATE -nostartfiles -T ${CMAKE_CURRENT_SOURCE_DIR}/cortex-m/link.ld)

enable_testing()
add_test(NAME boots COMMAND ticks)
