"""Exception handling tables."""
