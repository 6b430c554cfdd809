"""Atomic operations, for every load-linked/store-conditional ISA."""
