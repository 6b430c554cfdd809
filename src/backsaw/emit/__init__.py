"""From finished machine code to assembly text or ELF."""
