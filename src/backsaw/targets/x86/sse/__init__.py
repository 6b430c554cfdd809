"""SSE2 to AVX2. Only a function that has a vector loads this."""
