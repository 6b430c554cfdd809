"""AltiVec and VSX, from the 7400 to POWER9, in either byte order."""
