"""Takes a module through the pipeline, in this process or in others."""
