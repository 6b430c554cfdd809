"""Builds programs with the compiler under test and runs them under QEMU. The tests and the benchmarks share it."""
