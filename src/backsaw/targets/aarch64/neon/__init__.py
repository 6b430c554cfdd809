"""NEON, or Advanced SIMD. Only a function that has a vector loads this."""
