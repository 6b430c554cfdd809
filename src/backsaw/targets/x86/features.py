"""The processors, with the features of each that Backsaw uses or must know of."""

from __future__ import annotations

from backsaw.errors import Unsupported
from backsaw.machine.options import Options, apply_features

_V2 = "cx16 popcnt sse4.2"
_V3 = f"{_V2} avx2 bmi bmi2 fma lzcnt"
_CPUS_BY_KIND = {
    "": "generic x86-64 athlon64 athlon-fx k8 opteron",
    "cx16": "nocona core2 core_2_duo_ssse3 atom bonnell athlon64-sse3 k8-sse3 opteron-sse3",
    "cx16 sse4.1": "penryn core_2_duo_sse4_1",
    "cx16 lzcnt popcnt": "amdfam10 barcelona btver1",
    _V2: """x86-64-v2 nehalem corei7 westmere core_i7_sse4_2 core_aes_pclmulqdq silvermont slm atom_sse4_2
        atom_sse4_2_movbe goldmont goldmont-plus goldmont_plus tremont""",
    f"{_V2} avx": "sandybridge corei7-avx core_2nd_gen_avx ivybridge core-avx-i core_3rd_gen_avx",
    f"{_V2} avx lzcnt": "bdver1",
    f"{_V2} avx lzcnt bmi": "btver2",
    f"{_V2} lzcnt bmi fma": "bdver2 bdver3",
    _V3: """x86-64-v3 x86-64-v4 haswell core-avx2 core_4th_gen_avx core_4th_gen_avx_tsx broadwell core_5th_gen_avx
        core_5th_gen_avx_tsx skylake skylake-avx512 skylake_avx512 skx cascadelake cooperlake cannonlake icelake-client
        icelake_client icelake-server icelake_server rocketlake tigerlake sapphirerapids emeraldrapids graniterapids
        graniterapids-d graniterapids_d diamondrapids alderlake raptorlake meteorlake arrowlake arrowlake-s arrowlake_s
        lunarlake pantherlake wildcatlake novalake gracemont sierraforest grandridge clearwaterforest knl knm mic_avx512
        bdver4 znver1 znver2 znver3 znver4 znver5""",
}
CPUS = {name: features for features, names in _CPUS_BY_KIND.items() for name in names.split()}
_CHAIN = ["sse", "sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "avx", "avx2", "avx512f"]
IMPLIED = dict(zip(_CHAIN[1:], _CHAIN, strict=False)) | {"fma": "avx"}
OPTIONAL = ["popcnt", "lzcnt", "bmi", "bmi2", "sse4.1", "fma"]  # in extensions.py


def features_of(options: Options) -> frozenset[str]:
    features = apply_features(f"sse2 x87 {CPUS.get(options.cpu, '')}", options.features, IMPLIED)
    if "sse2" not in features or "soft-float" in features or options.float_abi == "soft":
        raise Unsupported("x86-64 code without SSE2 is not supported (-msoft-float, -mno-sse, -mgeneral-regs-only)")
    return features
