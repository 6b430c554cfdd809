"""Distances of 64 bits between two addresses, which profile records hold."""

# No one relocation gives a 64-bit distance, and GNU ld 2.40 zero-extends the pair that does. So the pair serves only
# profile records, whose section comes first in the file to make each distance positive.
PROFILE_RECORDS = "__llvm_prf_data"
WIDE_DISTANCE = """.ifdef\t.gasversion.
\t.reloc\t., R_MIPS_PC32, {name}{addend}+(.-{anchor})
\t.reloc\t., R_MIPS_64
\t.8byte\t0
\t.else
\t.8byte\t{name}{addend}-{anchor}
\t.endif"""
