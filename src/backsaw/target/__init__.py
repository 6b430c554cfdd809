"""What a target declares and the hooks it fills in. The targets themselves are in backsaw.targets."""
