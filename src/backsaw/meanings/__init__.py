"""What instructions compute: reads `means=`, and runs an added instruction's meaning in its place."""
