"""Machine IR: operations, values, blocks and functions, and the builder that folds as it goes."""
