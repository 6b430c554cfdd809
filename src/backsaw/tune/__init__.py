"""Passes on selected instructions, still in SSA form."""
