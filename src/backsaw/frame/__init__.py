"""Stack frames: layout, prologue and epilogue, shrink-wrapping."""
