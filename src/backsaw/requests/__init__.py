"""The closed world: whatever IR can ask for is honoured, harmless to ignore, warned of or refused."""
