"""Passes on generic operations in SSA form, which only make code better."""
