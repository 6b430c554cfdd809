"""Rewrites generic machine IR until the target has every operation and type in it."""
