"""The JIT beside llvmlite's, in this process: from IR text to the result of a first call."""

import ctypes
import resource
import statistics
import timeit
from pathlib import Path

import shapes

Call = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int32, ctypes.c_int32)
SHAPES = {
    "10 instructions": shapes.TEN_INSTRUCTIONS,
    "1,000 in SSA": shapes.statements(1000, False),
    "1,000 with allocas": shapes.statements(1000, True),
}


def with_backsaw(ir, level):
    import backsaw

    return backsaw.jit(ir, opt=level)["mix"](bytearray(4096), 3, 5)


class Llvmlite:
    """Its quickest use: one engine for all modules, and no IR optimiser unless `optimises`."""

    def __init__(self, level, optimises):
        import llvmlite.binding as llvm

        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
        self.llvm, self.level, self.optimises = llvm, level, optimises
        self.machine = llvm.Target.from_default_triple().create_target_machine(cpu, features, opt=level, jit=True)
        self.engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), self.machine)
        self.count = 0

    def __call__(self, ir):
        self.count += 1
        module = self.llvm.parse_assembly(ir.replace("@mix", f"@mix{self.count}"))
        if self.optimises:
            builder = self.llvm.create_pass_builder(self.machine, self.llvm.create_pipeline_tuning_options(self.level))
            builder.getModulePassManager().run(module, builder)
        self.engine.add_module(module)
        self.engine.finalize_object()
        result = Call(self.engine.get_function_address(f"mix{self.count}"))(ctypes.create_string_buffer(4096), 3, 5)
        self.engine.remove_module(module)
        return result


def resident_mib():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def jit(args, folder):
    """The sides take turns, so that a busy machine slows them alike."""
    peers = [Llvmlite(args.level, optimises) for optimises in (False, True)]
    print(f"{'':20}{'Backsaw':>12}{'llvmlite':>20}{'with its IR passes':>22}")
    for name, ir in SHAPES.items():
        sides = [lambda ir=ir: with_backsaw(ir, args.level), *(lambda ir=ir, peer=peer: peer(ir) for peer in peers)]
        if len({side() for side in sides}) != 1:
            raise SystemExit(f"{name}: the results differ")
        rounds = [[timeit.timeit(side, "gc.enable()", number=1) * 1000 for side in sides] for _ in range(51)]
        ours, *others = (statistics.median(times) for times in zip(*rounds, strict=True))
        print(f"{name:20}{ours:9.2f} ms" + "".join(f"{other:12.2f} ms {ours / other:5.2f}x" for other in others))


def churn(args, folder):
    for number in range(1, 100_001):
        with_backsaw(shapes.TEN_INSTRUCTIONS.replace("%sum, %x", f"%sum, {number}"), args.level)
        if number in (10_000, 50_000, 100_000):
            print(f"after {number:,} functions compiled and dropped: {resident_mib():.1f} MiB")
