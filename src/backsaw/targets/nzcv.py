"""The four flags of ARM and AArch64, for the meanings of their instructions."""

from backsaw.mir import generic as G
from backsaw.mir.means import State

FLAGS = [State(name) for name in "nzcv"]
N, Z, C, V = (G.AND(flag, 1) for flag in FLAGS)
_EVEN_CONDITIONS = [Z, C, N, V, G.AND(C, G.XOR(Z, 1)), G.EQ(N, V), G.AND(G.XOR(Z, 1), G.EQ(N, V))]
HOLDS = [G.XOR(_EVEN_CONDITIONS[number >> 1], number & 1) for number in range(14)]  # by the code of a condition
