"""LLVM IR: types, data layout, values and the parser."""
