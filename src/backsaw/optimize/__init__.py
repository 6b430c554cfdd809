"""Passes that only make code better."""
