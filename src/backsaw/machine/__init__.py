"""What a target is made of: its facts, options and hooks."""
