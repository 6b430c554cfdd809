"""What -verify-machineinstrs runs. Nothing here changes a function."""
