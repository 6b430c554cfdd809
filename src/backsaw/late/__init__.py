"""Passes on physical registers, from allocation to emission."""
