"""Moves sequences that several places repeat into routines of their own, at -Oz."""
