"""`backsaw.compile`, `verify` and `audit`, in this process, in threads, in a process pool and on a Dask cluster."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import backsaw
from tests.harness.build import BACKSAW, ROOT
from tests.test_llc import HEADER, MULTIPLY, llc, many_functions, output_of

CONDOPS = ROOT / "examples/condops.py"
SELECT = "define i64 @keep(i1 %c, i64 %x) {\n  %r = select i1 %c, i64 %x, i64 0\n  ret i64 %r\n}\n"
BAD_SECOND_LINE = "define void @bad() {\n  %x = add i32 1, %missing\n  ret void\n}\n"


def test_text_bytes_and_paths_give_what_the_command_does(tmp_path):
    path = tmp_path / "a é.ll"
    path.write_bytes(b"\xef\xbb\xbf" + MULTIPLY.replace("\n", "\r\n").encode())
    wanted = output_of(text=MULTIPLY).decode()
    for source in [MULTIPLY, MULTIPLY.encode(), path, str(path), path.read_bytes().decode()]:
        assert backsaw.compile(source) == wanted


def test_arguments_follow_the_flags():
    flags = "-mtriple=riscv32-linux-gnu -O0 -mcpu=sifive-e31 -mattr=-c -target-abi=ilp32 -relocation-model=pic"
    wanted = output_of(*flags.split(), "-filetype=obj", f"--plugin={CONDOPS}", text=MULTIPLY + SELECT)
    options = {"triple": "riscv32-linux-gnu", "opt": 0, "cpu": "sifive-e31", "features": "-c", "abi": "ilp32"}
    assert backsaw.compile(MULTIPLY + SELECT, **options, pic=True, filetype="obj", plugins=[CONDOPS]) == wanted


def test_llvmlite_modules():
    from llvmlite import binding, ir

    module, number = ir.Module(), ir.IntType(32)
    function = ir.Function(module, ir.FunctionType(number, [number]), "größe")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(builder.mul(function.args[0], function.args[0]))
    for source in [module, binding.parse_assembly(str(module)), binding.parse_assembly(str(module)).as_bitcode()]:
        text = backsaw.compile(source, triple="riscv64-linux-gnu")
        assert '"größe":' in text and "mul" in text


def test_an_error_has_its_line_and_column():
    with pytest.raises(backsaw.CompileError) as caught:
        backsaw.compile(HEADER + BAD_SECOND_LINE)
    assert (caught.value.line, caught.value.column) == (3, 19)


@pytest.mark.parametrize(
    "arguments",
    [
        {"triple": "vax"},
        {"opt": 7},
        {"filetype": "exe"},
        {"ir": "absent.ll"},
        {"plugins": ["absent.py"]},
        {"ir": b"\0"},
    ],
    ids=str,
)
def test_bad_arguments_are_compile_errors(arguments):
    with pytest.raises(backsaw.CompileError):
        backsaw.compile(**{"ir": MULTIPLY, **arguments})


def test_nothing_global_changes():
    def state():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        return gc.isenabled(), gc.get_threshold(), sys.getrecursionlimit(), sys.path.copy(), dict(os.environ), handlers

    before, plain = state(), backsaw.compile(HEADER + SELECT)
    assert "vt.maskc" in backsaw.compile(HEADER + SELECT, plugins=[CONDOPS])
    assert "vt.maskc" not in plain
    assert (state(), backsaw.compile(HEADER + SELECT)) == (before, plain)


def test_the_command_starts_without_the_library_and_plug_ins():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *BACKSAW[1:]], input=MULTIPLY, capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    unwanted = {f"backsaw.{name}" for name in ["library", "plugins", "distribute", "partial", "explain", "mir.check"]}
    assert "mul" in done.stdout and not imported & {*unwanted, "importlib.metadata", "concurrent.futures"}


def test_threads_that_start_together_get_their_own_results():
    """In a new process, so that the threads also race to import and to fill every cache."""
    program = f"""
import sys
from concurrent.futures import ThreadPoolExecutor
import backsaw
sys.setswitchinterval(1e-5)
ir = sys.stdin.read()
jobs = [dict(triple=f"riscv{{bits}}-linux-gnu", filetype=filetype, plugins=plugins)
        for bits in (32, 64) for filetype in ("asm", "obj") for plugins in ([], [{str(CONDOPS)!r}])] * 2
with ThreadPoolExecutor(len(jobs)) as pool:
    together = list(pool.map(lambda job: backsaw.compile(ir, **job), jobs))
assert together == [backsaw.compile(ir, **job) for job in jobs]
print(len(set(together)))
"""
    ir = (ROOT / "tests/programs/subword-rmw-neighbours.ll").read_text() + SELECT
    done = subprocess.run([sys.executable, "-c", program], input=ir, capture_output=True, text=True)
    assert (done.stderr, done.stdout) == ("", "8\n")


def process_pool(workers):
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, process_pool])
def test_an_executor_gives_the_same_bytes_and_errors(pool):
    ir = many_functions(50) + SELECT
    with pool(2) as executor:
        for filetype in ("asm", "obj"):
            alone = backsaw.compile(ir, filetype=filetype, plugins=[CONDOPS])
            assert backsaw.compile(ir, filetype=filetype, plugins=[CONDOPS], executor=executor) == alone
        with pytest.raises(backsaw.CompileError) as caught:
            backsaw.compile(ir + BAD_SECOND_LINE, executor=executor)
    assert (caught.value.line, caught.value.column) == (ir.count("\n") + 2, 19)


def test_a_broken_pool_is_a_compile_error(tmp_path):
    plugin = tmp_path / "exit.py"
    plugin.write_text("import os\ndef extend(target):\n    target.add_pass('select', lambda function: os._exit(1))\n")
    with process_pool(1) as executor, pytest.raises(backsaw.CompileError, match="a worker failed"):
        backsaw.compile(MULTIPLY, plugins=[plugin], executor=executor)


# In the middle of the module, the first worker to get there kills itself.
KILLER = """
import os, signal
from pathlib import Path

def die_once(function):
    if function.source.name == "f40" and not Path({mark!r}).exists():
        Path({mark!r}).write_text(str(os.getpid()))
        os.kill(os.getpid(), signal.SIGKILL)

def extend(target):
    target.add_pass("select", die_once)
"""


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_bytes(tmp_path):
    from distributed import Client, LocalCluster

    ir, mark, plugin = many_functions(80), tmp_path / "killed", tmp_path / "killer.py"
    plugin.write_text(KILLER.format(mark=str(mark)))
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, local_directory=tmp_path, **local) as cluster:
        address = cluster.scheduler_address
        flags = ["--scheduler", address, "--plugin", plugin, "-filetype=obj"]
        assert llc(*flags, text=ir, timeout=120).stdout == backsaw.compile(ir, filetype="obj")
        assert int(mark.read_text()) != os.getpid()
        with Client(address, set_as_default=False) as client:
            with pytest.raises(backsaw.CompileError) as caught:
                backsaw.compile(HEADER + BAD_SECOND_LINE, executor=client.get_executor())
            assert (caught.value.line, caught.value.column) == (3, 19)
            found = backsaw.audit(BACKSAW, "riscv64", operations=["store"], widths=[8], executor=client.get_executor())
    assert {finding.status for finding in found} == {"proved"}


def test_verify_proves_and_refutes_in_several_threads():
    ir = MULTIPLY.replace("mul ", "add ")
    objects = [backsaw.compile(text, filetype="obj") for text in [ir, ir.replace("add ", "sub ")]] * 3
    with ThreadPoolExecutor(len(objects)) as pool:
        statuses = [result.status for [result] in pool.map(lambda each: backsaw.verify(ir, each), objects)]
    assert statuses == ["proved", "refuted"] * 3
    with pytest.raises(backsaw.CompileError):
        backsaw.verify(ir, b"no object")
