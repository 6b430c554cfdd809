"""One small function for each integer operation and width."""

BINARY = "add sub shl lshr ashr"
PREDICATES = "eq ne ult ule ugt uge slt sle sgt sge"
INTRINSICS = "uadd.sat sadd.sat usub.sat ssub.sat ushl.sat sshl.sat smin smax umin umax scmp ucmp"
OVERFLOWS = "uadd sadd usub ssub"
WIDTHS = [1, 7, 8, 13, 16, 24, 31, 32, 33, 48, 63, 64, 65, 96, 127, 128]


def functions(bits):
    """By name. No operand has an attribute, so the upper bits of each are arbitrary."""
    t = f"i{bits}"
    both = f"{t} %a, {t} %b"
    bodies = {op: (t, f"{op} {t} %a, %b") for op in BINARY.split()}
    bodies |= {f"{op}_constant": (t, f"{op} {t} %a, {bits * 2 // 3}") for op in BINARY.split()}
    bodies |= {predicate: ("zeroext i1", f"icmp {predicate} {t} %a, %b") for predicate in PREDICATES.split()}
    for name in INTRINSICS.split():
        result, suffix = ("signext i8", f"i8.{t}") if name.endswith("cmp") else (t, t)
        bodies[name.replace(".", "_")] = (result, f"call {result.split()[-1]} @llvm.{name}.{suffix}({both})")
    bodies["ctpop"] = (t, f"call {t} @llvm.ctpop.{t}({t} %a)")
    for name in ("ctlz", "cttz", "abs"):
        bodies[name] = (t, f"call {t} @llvm.{name}.{t}({t} %a, i1 false)")
        bodies[f"{name}_poison"] = (t, f"call {t} @llvm.{name}.{t}({t} %a, i1 true)")
    for name in OVERFLOWS.split():
        bodies[f"{name}_overflow"] = (f"{{{t}, i1}}", f"call {{{t}, i1}} @llvm.{name}.with.overflow.{t}({both})")
    return {
        f"{name}_{t}": f"define {result} @{name}_{t}({both}) nounwind {{\n  %r = {line}\n"
        f"  ret {result.removeprefix('zeroext ').removeprefix('signext ')} %r\n}}\n"
        for name, (result, line) in bodies.items()
    }
