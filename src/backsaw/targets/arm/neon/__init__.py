"""NEON. All but bank.py and fields.py is loaded by the first function that has a vector."""
