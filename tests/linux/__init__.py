"""Builds Linux with `backsaw cc`, and boots it."""
