"""Finds the fused instructions that would save a program most."""
