"""LLVM IR to generic machine IR."""
