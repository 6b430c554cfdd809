"""Scalable vectors, for a unit whose instructions take a mask and a length. Only their first use loads this folder."""
