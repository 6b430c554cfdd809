"""Seeded generators of test programs. Every expected value comes from Python, never from another compiler."""
