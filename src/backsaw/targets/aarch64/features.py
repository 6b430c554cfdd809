"""Reads the CPU and the features, and names them for the assembler."""

from backsaw.errors import Unsupported
from backsaw.machine.options import Options, apply_features

_CPUS_BY_KIND = {
    "": """generic apple-a7 apple-a8 apple-a9 apple-a10 cortex-a34 cortex-a35 cortex-a53 cortex-a57 cortex-a72
        cortex-a73 cyclone exynos-m3 falkor kryo thunderx thunderxt81 thunderxt83 thunderxt88""",
    "v8.1a": "thunderx2t99",
    "v8.2a": """a64fx apple-a11 carmel cortex-a55 cortex-a65 cortex-a65ae cortex-a75 cortex-a76 cortex-a76ae cortex-a77
        cortex-a78 cortex-a78ae cortex-a78c cortex-x1 cortex-x1c exynos-m4 exynos-m5 neoverse-e1 neoverse-n1 tsv110""",
    "v8.3a": "apple-a12 apple-s4 apple-s5 thunderx3t110",
    "v8.4a": "apple-a13 apple-a14 apple-m1 apple-s6 apple-s7 apple-s8 neoverse-512tvb neoverse-v1 saphira",
    "v8.6a": "ampere1 ampere1a apple-a15 apple-a16 apple-a17 apple-m2 apple-m3 apple-s9 apple-s10 oryon-1",
    "v8.7a": "ampere1b apple-a18 apple-a19 apple-m4 apple-m5",
    "v8r": "cortex-r82 cortex-r82ae",
    "v9a": "cobalt-100 cortex-a510 cortex-a710 cortex-a715 cortex-x2 cortex-x3 grace neoverse-n2 neoverse-v2",
    "v9.2a": """ampere1c cortex-a320 cortex-a520 cortex-a520ae cortex-a720 cortex-a720ae cortex-a725 cortex-x4
        cortex-x925 gb10 neoverse-n3 neoverse-v3 neoverse-v3ae olympus""",
    "v9.3a": "c1-nano c1-premium c1-pro c1-ultra fujitsu-monaka",
}
CPUS = {name: features for features, names in _CPUS_BY_KIND.items() for name in names.split()}
IMPLIED = {"neon": "fp-armv8", "crypto": "aes sha2", "v8.1a": "lse crc", "v8r": "lse crc", "v9a": "v8.5a"}
IMPLIED |= {f"v8.{n}a": f"v8.{n - 1}a" for n in range(2, 10)}
IMPLIED |= {f"v9.{n}a": f"v9.{n - 1}a".replace(".0", "") for n in range(1, 8)}

# The assemblers' names for those that both GNU as 2.40 and LLVM know.
_ALIKE = """crc lse aes sha2 sha3 sm4 dotprod rcpc rdm sve sve2 sme i8mm bf16 fp16fml f32mm f64mm flagm pauth ls64 mops
    sb ssbs predres ras cssc"""
_EXTENSIONS = {name: name for name in _ALIKE.split()}
_EXTENSIONS |= {"fullfp16": "fp16", "mte": "memtag", "rand": "rng", "spe": "profile", "sve-aes": "sve2-aes"}
_EXTENSIONS |= {"sve-bitperm": "sve2-bitperm", "sve-sha3": "sve2-sha3", "sve-sm4": "sve2-sm4"}
_VERSIONS = ["v9.3a", "v9.2a", "v9.1a", "v9a", "v8r", *(f"v8.{n}a" for n in range(8, 0, -1))]


def features_of(options: Options) -> frozenset[str]:
    if options.abi not in ("", "aapcs", "aapcs-soft"):
        raise Unsupported(f"the ABI {options.abi!a} is not supported here; use aapcs")
    features = apply_features(f"neon {CPUS.get(options.cpu, '')}", options.features, IMPLIED)
    if "soft-float" in features or options.abi == "aapcs-soft" or options.float_abi == "soft":
        features -= {"fp-armv8", "neon"}
    return features - {"reserve-lr-for-ra"}  # it is never allocated anyway


def architecture(features: frozenset[str]) -> str:
    """Inline assembly may use all that the core has."""
    version = next((name for name in _VERSIONS if name in features), "v8a")
    extensions = [name for feature, name in _EXTENSIONS.items() if feature in features]
    return "+".join([f"arm{version[:-1]}-{version[-1]}", *extensions])
