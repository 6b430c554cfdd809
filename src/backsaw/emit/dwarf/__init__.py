"""DWARF: call frames, lines, and with debug information the types, scopes and variables."""
