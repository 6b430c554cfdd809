"""Random IR functions made of what a C fuzzer never writes. `python -m tests.generators.hazards --help` runs them."""
