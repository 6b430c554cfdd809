"""`backsaw.jit`, on this machine."""

import array
import contextlib
import ctypes
import gc
import math
import random
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import llvmlite.ir
import numpy
import pytest

import backsaw
from backsaw.targets.platforms import host_platform
from tests.harness.build import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:.*fastcc is external")

ADD = "define i32 @add(i32 %a, i32 %b) {\n  %sum = add i32 %a, %b\n  ret i32 %sum\n}\n"
FIRST_BYTE = "define i8 @first(ptr %p) {\n  %byte = load i8, ptr %p\n  ret i8 %byte\n}\n"
CALLS_OUT = "declare i64 @{0}(i64)\ndefine i64 @f(i64 %x) {{\n  %y = call i64 @{0}(i64 %x)\n  ret i64 %y\n}}\n"
Unary = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)


def identity(type, attribute="", convention=""):
    return backsaw.jit(f"define {convention} {attribute} {type} @f({type} {attribute} %x) {{\n ret {type} %x\n}}")["f"]


def from_c(text, *flags):
    command = ["clang-22", f"--target={host_platform().triple}", "-O1", "-w", "-S", "-emit-llvm", "-x", "c", *flags]
    command += ["-", "-o", "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def python(*arguments, input=""):
    done = subprocess.run([sys.executable, *arguments], input=input, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def permissions(address):
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, letters = line.split()[:2]
        start, end = (int(part, 16) for part in span.split("-"))
        if start <= address < end:
            return letters[:3]
    return ""


def is_code(address):
    return "x" in permissions(address)


@pytest.mark.parametrize("opt", range(4))
def test_a_function_is_called(opt):
    code = backsaw.jit(ADD, opt=opt)
    assert (code["add"](2, 3), code["add"](2**31 - 1, 1)) == (5, -(2**31))
    assert list(code) == ["add"] and ctypes.cast(code["add"], ctypes.c_void_p).value == code.address("add")


def test_an_llvmlite_module_and_a_name_with_an_accent():
    module = llvmlite.ir.Module()
    function = llvmlite.ir.Function(module, llvmlite.ir.FunctionType(llvmlite.ir.DoubleType(), []), "écart")
    llvmlite.ir.IRBuilder(function.append_basic_block()).ret(llvmlite.ir.DoubleType()(2.5))
    assert backsaw.jit(module)["écart"]() == 2.5


@pytest.mark.parametrize("bits", [7, 8, 16, 24, 32, 33, 64, 65, 128, 200])
def test_integers_are_signed_unless_zeroext(bits):
    rng, half = random.Random(bits), 1 << bits - 1
    numbers = [-half, -1, 0, half - 1, *(rng.randrange(-half, half) for _ in range(20))]
    for attribute in ["", "signext"]:
        assert list(map(identity(f"i{bits}", attribute), numbers)) == numbers
    assert list(map(identity(f"i{bits}", "zeroext"), numbers)) == [number % (2 * half) for number in numbers]


@pytest.mark.parametrize(
    ("type", "value"),
    [
        ("i1", True),
        ("float", 1.5),
        ("double", math.pi),
        ("half", -0.25),
        ("fp128", math.pi),
        ("ptr", 1 << 40),
        ("ptr", None),
        ("{i8, double}", (-3, 0.5)),
        ("<{i8, i64, [2 x {i1, ptr}]}>", (1, -2, ((True, 8), (False, None)))),
        ("[9 x i64]", tuple(range(9))),
        ("<4 x float>", (1.0, 2.0, 3.0, 4.0)),
    ],
)
def test_values_come_back(type, value):
    assert identity(type)(value) == value == identity(type, convention="fastcc")(value)


def test_a_truncated_boolean_has_one_bit():
    odd = backsaw.jit("define i1 @odd(i32 %x) {\n  %bit = trunc i32 %x to i1\n  ret i1 %bit\n}")["odd"]
    assert [odd(number) for number in (2, 3, 256)] == [False, True, False]


def test_structs_through_memory():
    code = backsaw.jit(from_c("struct S { long n[5]; }; struct S next(struct S s) { s.n[4]++; return s; }"))
    given, result = array.array("q", range(5)), array.array("q", [0] * 5)
    code["next"](result, given)
    assert list(result) == [0, 1, 2, 3, 5]


def test_variadic_arguments():
    source = """double last(int n, ...) { __builtin_va_list list; __builtin_va_start(list, n);
    while (--n) __builtin_va_arg(list, int); return __builtin_va_arg(list, double); }"""
    assert backsaw.jit(from_c(source))["last"](3, 1, 2, ctypes.c_double(0.5)) == 0.5


def test_what_a_pointer_takes():
    first, byte = backsaw.jit(FIRST_BYTE)["first"], ctypes.c_int8(7)
    frozen, grid = numpy.full(3, 7, numpy.int8), numpy.full((2, 3), 7, numpy.int8)
    frozen.flags.writeable = False
    held = [ctypes.addressof(byte), numpy.uint64(ctypes.addressof(byte)), ctypes.c_void_p(ctypes.addressof(byte))]
    held += [byte, ctypes.byref(byte), ctypes.pointer(byte), (ctypes.c_int8 * 1)(7), ctypes.c_char_p(b"\7")]
    held += [b"\7", bytearray(b"\7"), memoryview(b"\0\7")[1:], array.array("b", [7]), frozen, grid, grid.T, grid.ctypes]
    held += [numpy.array(7, numpy.int8)]
    assert [first(value) for value in held] == [7] * len(held)
    for wrong in ["\7", 7.0, [7], grid[:, 0]]:
        with pytest.raises(ctypes.ArgumentError, match=r"argument 1.*a pointer takes"):
            first(wrong)


def test_a_buffer_is_written_in_place_and_held_only_during_the_call():
    buffer, errors = bytearray(1), []

    def resize():
        with pytest.raises(BufferError) as caught:
            buffer.append(0)
        errors.append(caught.type)

    ir = "declare void @g()\ndefine void @f(ptr %p) {\n  call void @g()\n  store i8 9, ptr %p\n  ret void\n}"
    backsaw.jit(ir, symbols={"g": ctypes.CFUNCTYPE(None)(resize)})["f"](buffer)
    buffer.append(0)
    assert buffer == b"\x09\0" and len(errors) == 1


@pytest.mark.parametrize("type", ["i32", "i128"])
def test_wrong_calls_raise(type):
    function = identity(type)
    for arguments in [(), (1, 2)]:
        with pytest.raises(TypeError, match=rf"f\(\) takes 1 argument, not {len(arguments)}"):
            function(*arguments)
    with pytest.raises(ctypes.ArgumentError, match="argument 1"):
        function(1.5)


def test_a_type_without_a_python_value_raises():
    with pytest.raises(TypeError, match="no value for the type <8 x i1>"):
        identity("<8 x i1>")([0] * 8)


def test_variables_have_addresses():
    code = backsaw.jit(
        "@n = global i32 5\n@zeros = global [99999 x i8] zeroinitializer, align 65536\n@c = common global i64 0\n"
        "@k = constant ptr @n\n@own = internal global i8 0\n@other = alias i32 (), ptr @get\n"
        "define i32 @get() {\n  %n = load i32, ptr @n\n  ret i32 %n\n}"
    )
    ctypes.c_int32.from_address(code.address("n")).value += 1
    assert code["get"]() == code["other"]() == 6
    assert code.address("zeros") % 65536 == 0 and not any(ctypes.string_at(code.address("zeros"), 99999))
    assert ctypes.c_void_p.from_address(code.address("k")).value == code.address("n")
    assert [permissions(code.address(name)) for name in ["get", "k", "n", "c"]] == ["r-x", "r-x", "rw-", "rw-"]
    for name, complaint in [("n", "is a variable"), ("own", "exports nothing"), ("absent", "exports nothing")]:
        with pytest.raises(KeyError, match=complaint):
            code[name]


def test_symbols_come_before_the_process():
    ir, double = CALLS_OUT.format("labs"), Unary(lambda x: 2 * x)
    assert backsaw.jit(ir)["f"](-4) == 4
    earlier = backsaw.jit(CALLS_OUT.format("g"), symbols={"g": double})
    for value in [double, ctypes.cast(double, ctypes.c_void_p).value, earlier["f"], earlier.address("f")]:
        assert backsaw.jit(ir, symbols={"labs": value})["f"](-4) == -8


def test_code_serves_as_symbols():
    ir = "declare i32 @add(i32, i32)\ndefine i32 @f() {\n  %n = call i32 @add(i32 1, i32 2)\n  ret i32 %n\n}"
    assert backsaw.jit(ir, symbols=backsaw.jit(ADD))["f"]() == 3


@pytest.mark.parametrize("model", ["-fno-pic", "-fPIE", "-fPIC"])
def test_far_variables_and_the_compilers_runtime(model):
    source = """extern int count, *absent __attribute__((weak)); __attribute__((visibility("hidden"))) long far[];
    double fmod(double, double);
    long f(long n, double x) { return ++count + far[1] + !&absent + ((__int128)n << 70) / n / n + fmod(x, 4); }"""
    count = ctypes.c_int(1)
    symbols = {"count": count, "far": numpy.array([10, 20])}
    ir = from_c(source.replace("long far", "extern long far"), model)
    assert backsaw.jit(ir, symbols=symbols)["f"](1 << 40, 7.0) == 2 + 20 + 1 + (1 << 30) + 3 and count.value == 2


@pytest.mark.parametrize(
    ("ir", "line", "complaint"),
    [
        ("\n" + CALLS_OUT.format("nowhere"), 2, "'nowhere' is defined neither in `symbols` nor in this process"),
        ('\ntarget triple = "riscv64-linux-gnu"\n' + ADD, 2, "the module is for riscv64-linux-gnu"),
        ("@n = external thread_local global i32", 1, "only its own thread-local"),
        ('define void @f() {\n  call void asm "nop", ""()\n  ret void\n}', 2, "needs an assembler"),
        ('@n = global i8 0, section "s"\ndefine void @f() section "s" {\n  ret void\n}', 0, "writable and executable"),
        (ADD.replace("%a, %b", "%a, %c"), 2, "'%c' is not defined"),
    ],
)
def test_refusals(ir, line, complaint):
    with pytest.raises(backsaw.CompileError, match=complaint) as caught:
        backsaw.jit(ir)
    assert caught.value.line == line


def test_a_python_function_is_no_symbol():
    with pytest.raises(backsaw.CompileError, match=r"symbols\['g'\].*CFUNCTYPE"):
        backsaw.jit(CALLS_OUT.format("g"), symbols={"g": abs})


@pytest.mark.parametrize("convention", ["", "fastcc"])
def test_memory_goes_with_the_last_reference(convention):
    callback = Unary(lambda x: x + 1)
    inner = backsaw.jit(CALLS_OUT.format("g"), symbols={"g": callback})
    outer = backsaw.jit(CALLS_OUT.format("h").replace("define", f"define {convention}"), symbols={"h": inner["f"]})
    addresses, function, callback = [inner.address("f"), outer.address("f")], outer["f"], weakref.ref(callback)
    del inner, outer
    gc.collect()
    assert function(1) == 2 and all(map(is_code, addresses))
    del function
    assert not any(map(is_code, addresses))
    gc.collect()
    assert callback() is None


LIFE = """void note(long); int atexit(void (*)(void));
static void last(void) { note(ID + 3); }
__attribute__((constructor)) static void second(void) { note(ID + 2); atexit(last); }
__attribute__((constructor(200))) static void first(void) { note(ID + 1); }
__attribute__((destructor)) static void end(void) { note(ID + 4); }
void pass_on(long n) { note(n); }"""
Note = ctypes.CFUNCTYPE(None, ctypes.c_long)


def test_constructors_and_destructors_run_in_order_even_in_a_cycle():
    notes = []

    class Owner:
        def __del__(self):
            self.outer["pass_on"](99)

    def make():
        owner = Owner()
        inner = backsaw.jit(from_c(LIFE, "-DID=10"), symbols={"note": Note(lambda n: owner and notes.append(n))})
        owner.outer = backsaw.jit(from_c(LIFE, "-DID=20"), symbols={"note": inner["pass_on"]})
        return inner.address("pass_on")

    address = make()
    assert notes == [11, 12, 21, 22]
    gc.collect()
    gc.collect()  # the function that the finaliser looked up is newer than the first collection
    notes.remove(99)
    assert notes[4:] == [23, 24, 13, 14] and not is_code(address)


def test_destructors_run_when_python_ends():
    script = "import backsaw, ctypes, sys\nnote = ctypes.CFUNCTYPE(None, ctypes.c_long)(print)\n"
    script += "sys.kept = backsaw.jit(sys.stdin.read(), symbols={'note': note})"
    assert python("-c", script, input=from_c(LIFE, "-DID=0")).split() == ["1", "2", "3", "4"]


def test_an_exception_crosses_modules():
    ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
    thrower = from_c('extern "C" void fail(int n) { throw n; }', "-x", "c++")
    catcher = 'extern "C" { void fail(int); int f(int n) { try { fail(n); } catch (int m) { return m; } return 0; } }'
    catcher = from_c(catcher, "-x", "c++")
    for number in range(1, 4):  # the tables of dropped code must not stay behind
        assert backsaw.jit(catcher, symbols=backsaw.jit(thrower))["f"](number) == number


PLUGIN = """from backsaw.mir import generic as G
from backsaw.select.patterns import memory, x
from backsaw.targets.x86.fields import LONG, MEMORY, Field, declare
SUB = declare("subl {memory}, %{reg}", [LONG.reg], [LONG.old, *MEMORY], "2B", LOADS)
SHIFT = declare("shll ${imm}, %{rm}", [LONG.rm], [LONG.old, Field("imm", low=0, high=HIGH)], "C1 /4 ib")
def extend(target):
    target.add_instructions(SUB, SHIFT, known_to_assembler=KNOWN)
    target.patterns.select(G.UDIV(x, G.LOAD(memory).sized(4)).of(LONG.type), SUB(x, memory))
"""


@pytest.mark.skipif(host_platform().name != "x86_64", reason="the plug-in is for x86-64")
@pytest.mark.parametrize(
    ("high", "is_known", "complaint"), [(31, True, ""), (256, True, "fit in the 8 bits"), (31, False, "cannot spell")]
)
def test_a_plug_in_that_divides_by_subtracting(tmp_path, high, is_known, complaint):
    plugin = tmp_path / "odd.py"
    plugin.write_text(f"from backsaw.mir.ops import LOADS\nHIGH, KNOWN = {high}, {is_known}\n{PLUGIN}")
    ir = "define i32 @f(i32 %a, ptr %p) {\n  %b = load i32, ptr %p\n  %c = udiv i32 %a, %b\n  ret i32 %c\n}"
    with pytest.raises(backsaw.CompileError, match=complaint) if complaint else contextlib.nullcontext():
        assert backsaw.jit(ir, plugins=[plugin])["f"](50, ctypes.c_int(8)) == 42


def test_threads():
    def work(number):
        return backsaw.jit(ADD.replace("%a, %b", f"%a, {number}"), opt=number % 4)["add"](1, 0)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(200))) == list(range(1, 201))


@pytest.mark.parametrize("opt", [0, 2])
def test_each_thread_has_its_own_thread_locals(opt):
    source = """_Thread_local long counts[2] = {0, 40}; static _Thread_local _Alignas(256) char bytes[9];
    long next(void) { return ++counts[1] + bytes[3]++ + (long)bytes % 256; }"""
    code = backsaw.jit(from_c(source), opt=opt)

    def count():
        return [code["next"](), code["next"](), ctypes.c_long.from_address(code.address("counts") + 8).value]

    with ThreadPoolExecutor(1) as pool:
        assert count() == pool.submit(count).result() == [41, 43, 42]


def test_code_stays_for_a_threads_destructors():
    source = 'extern "C" { int puts(const char *); struct S { ~S() { puts("end"); } }; void f() { thread_local S s; } }'
    script = "import backsaw, ctypes, sys\nctypes.CDLL('libstdc++.so.6', ctypes.RTLD_GLOBAL)\n"
    assert python("-c", script + "backsaw.jit(sys.stdin.read())['f']()", input=from_c(source, "-x", "c++")) == "end\n"


def test_dropped_code_leaves_nothing():
    def objects_after(count):
        for _ in range(count):
            backsaw.jit(CALLS_OUT.format("labs"))["f"](1)
        gc.collect()
        return sys.getallocatedblocks()

    before = objects_after(20)
    assert objects_after(300) - before < 100


def test_no_process_is_started_and_no_file_written():
    script = f"""import sys, backsaw
def watch(event, details):
    assert not event.startswith(("subprocess", "os.fork", "os.exec", "os.posix_spawn", "tempfile")), event
sys.addaudithook(watch)
print(backsaw.jit({ADD!r})["add"](1, 2))"""
    assert python("-c", script) == "3\n"


def test_the_lisp_prompt():
    typed = "(define (fib n)\n (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2)))))\n(fib 20) (print (/ -7 2))\n(/ 1 0)\n"
    typed += "(nothing 1)\n(fib 1 2)\n)\n(fib x)\n(fib 10)\n"
    lines = python(ROOT / "examples/lisp.py", input=typed).splitlines()
    assert lines[:4] == ["6765", "-3", "0", "0"] and lines[8:] == ["55"]
    assert all(line.startswith("error: ") for line in lines[4:8])


def test_the_numpy_example():
    assert python(ROOT / "examples/numpy_kernel.py").splitlines() == ["agrees with NumPy: True", "pi is about 3.14"]


@pytest.mark.parametrize("is_collecting", [True, False])
def test_the_collector_is_left_as_it_was(is_collecting):
    (gc.enable if is_collecting else gc.disable)()
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(backsaw.jit, [ADD] * 20))
        with pytest.raises(backsaw.CompileError):
            backsaw.jit(ADD.replace("%a, %b\n", "%a, %c\n"))
        assert gc.isenabled() == is_collecting
    finally:
        gc.enable()
