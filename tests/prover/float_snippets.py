"""Assembly that exercises every floating-point instruction that the prover accepts.

Each snippet comes with a width. The fourth argument register points to four slots of eight bytes, each of which starts
with a float of that width. The other arguments are arbitrary integers, as in `snippets`.
"""

from tests.prover.snippets import each, with_aarch64_flags, with_arm_flags, with_powerpc_flags


def riscv(xlen, bits):
    size, word, wide = "sd"[bits == 64], "wd"[bits == 64], xlen == 64
    other, kinds = "ds"[bits == 64], "w wu" + " l lu" * wide
    modes = ("rtz", "rdn", "rup", "rmm", "rne", "dyn")
    lines = [
        *each("fadd fsub fmul fdiv fmin fmax", "OP.F fa0,fa1,fa2"),
        *each("fsgnj fsgnjn fsgnjx", "OP.F fa0,fa1,fa2", "OP.F fa0,fa1,fa1"),
        *each("fmadd fmsub fnmsub fnmadd", "OP.F fa0,fa1,fa2,fa0"),
        *each("feq flt fle", "OP.F a0,fa1,fa2", "OP.F a0,fa1,fa1"),
        *each(
            kinds,
            "fcvt.F.OP fa0,a1",
            "andi a1,a1,99; fcvt.F.OP fa0,a1,rdn",
            *(f"fcvt.OP.F a0,fa1,{mode}" for mode in modes),
        ),
        "fsqrt.F fa0,fa1; fclass.F a0,fa2",
        f"fcvt.{other}.F fa0,fa1",
        "fsgnjn.s fa0,fa1,fa2; fclass.s a0,fa1",  # of what is not boxed, if these are doubles
        *[f"fmv.x.{word} a0,fa1; fmv.{word}.x fa0,a1"] * (bits <= xlen),
        f"addi sp,sp,-256; fs{word} fa1,200(sp); addi a2,sp,80; fl{word} fa0,120(a2); fs{word} fa2,104(a2); "
        f"fl{word} ft3,184(sp); fs{word} ft3,0(a3); addi sp,sp,256",
        f"addi t0,a3,1000; fl{word} fs11,-992(t0); fs{word} fs11,-1000(t0)",
    ]
    loads = "; ".join(f"fl{word} fa{n},{8 * n}(a3)" for n in range(3))
    return [f"{loads}; {line.replace('.F', '.' + size)}; fsd fa0,24(a3)" for line in lines]


def aarch64(bits):
    letter, other = ("s", "d") if bits == 32 else ("d", "s")
    integers = ("w", "x")
    places = ["[x3,#16]", "[x3],#8", "[x3,#8]!", "[x3,#1]", "[x3,x6]", "[x7,w5,sxtw]", "[x3,w6,uxtw]", "[x7,#-16]"]
    lines = [
        *each("fadd fsub fmul fdiv fmaxnm fminnm fnmul", "OP F0,F1,F2"),
        *each("fmadd fmsub fnmadd fnmsub", "OP F0,F1,F2,F0"),
        *each("fmov fabs fneg fsqrt frintn frintp frintm frintz frinta frintx frinti scvtf ucvtf", "OP F0,F1"),
        *(f"fcvt{mode}{sign} {size}0,F1" for mode in "npmza" for sign in "su" for size in integers),
        *(f"{name} F0,{size}1" for name in ("scvtf", "ucvtf") for size in integers),
        *each("fcmp fcmpe", "OP F1,F2", "OP F1,F1", "OP F1,#0.0"),
        *each("lt eq hi", "fccmp F1,F2,#5,OP; fcsel F0,F1,F2,OP"),
        *each("1.0 -0.125 31.0 2.0 1.9375", "fmov F0,#OP"),
        f"fcvt {other}0,F1",
        f"fmov {integers[bits == 64]}0,F1; fmov F0,{integers[bits == 64]}1",
    ]
    vectors = [
        *(f"{name} {kind}0,{place}" for name in ("ldr", "str") for kind in "bhsdq" for place in places),
        *(
            f"{name} {kind}0,{kind}1,{place}"
            for name in ("ldp", "stp")
            for kind in "sdq"
            for place in ("[x3],#32", "[x7,#-16]!", "[x3]")
        ),
        *each("s d q", "b 2f; .p2align 4; 1: .quad -77,12345; 2: ldr OP1,1b"),
        "mov x6,#1; ldr q0,[x3,x6,lsl #4]; ldr s1,[x3,w6,uxtw #2]",
        *each("and orr eor bsl bit bif", "OP v0.16b,v1.16b,v2.16b", "OP v0.8b,v1.8b,v2.8b"),
        *each("8b 16b", "cnt v0.OP,v1.OP", "addv b0,v1.OP", "uaddlv h0,v1.OP", "movi v0.OP,#0x93", "dup v0.OP,w1"),
        *each("movi mvni", "OP v0.4s,#0x81,lsl #24", "OP v0.4h,#7,lsl #8", "OP v0.2s,#9,msl #16", "OP v0.4s,#1,msl #8"),
        *each("2s 4s 2d", "fneg v0.OP,v1.OP"),
        "movi v0.2d,#0xff0000ff00ffff00; movi d1,#0xff; dup v2.2d,x1; dup v3.4h,w1; eor v0.16b,v0.16b,v3.16b",
        "fmov x0,v1.d[1]; fmov v0.d[1],x1",
    ]
    loads = "ldr F0,[x3]; ldr F1,[x3,#8]; ldr F2,[x3,#16]"
    lines = [f"{loads}; {line}; str q0,[x3,#16]".replace("F", letter) for line in lines]
    start = "ldp q0,q1,[x3]; ldur q2,[x3,#5]; mov x6,#8; mov w5,#-8; add x7,x3,#16"
    end = "eor v0.16b,v0.16b,v1.16b; fmov x0,d0; fmov x1,v0.d[1]; add x2,x2,x7"
    return [with_aarch64_flags(line) for line in lines + [f"{start}; {line}; {end}" for line in vectors] * (bits == 64)]


def arm(is_thumb, bits):
    a, b, c = ("s0", "s3", "s5") if bits == 32 else ("d0", "d17", "d2")
    other = "d3" if bits == 32 else "s7"
    lines = [
        *each("vadd vsub vmul vdiv vnmul vmla vmls vnmla vnmls vfma vfms vfnma vfnms", "OP.F A,B,C"),
        *each("vmov vabs vneg vsqrt", "OP.F A,B"),
        *each("vcmp vcmpe", *(f"OP.F B,{second}; vmrs APSR_nzcv,fpscr" for second in ("C", "B", "#0"))),
        *each("s32 u32", "vmov s9,r1; vcvt.F.OP A,s9", "vcvt.OP.F s8,B; vmov r0,s8"),
        *each("1.0 -0.125 31.0 2.0", "vmov.F A,#OP"),
        f"vcvt.f{96 - bits}.F {other},B; vstr {other},[r3]",
        "it lt; " * is_thumb + "vaddlt.F A,B,C",
        "vmov d4,r0,r1; vmov s10,s11,r2,r0; vmov r0,r1,s9,s10; vmov r2,r3,d5",
        "vmov d20,r0,r1; vmov.32 d20[1],r2; vmov.32 r0,d20[0]; vmov.32 r1,d20[1]",
        "vldmia r3!,{s8,s9,s10}; vldmia r3,{d6}; vstmdb r3!,{d4}; vstmia r3!,{s12}; vldmdb r3!,{s1}; vmov r0,s1",
        "vldmia r3,{d4,d5}; vpush {d4,d5}; vpop {s12,s13,s14,s15}; vmov r0,r1,d7; adds r3,#16; vldr A,[r3,#-8]",
        "vldr A,1f; b 2f; .p2align 3; 1: .quad 0x123456789abcdef; 2: nop",
    ]
    whole = [f"vldr A,[r3]; vldr B,[r3,#8]; vldr C,[r3,#16]; {line}; vstr A,[r5,#16]" for line in lines]
    named = {".F": f".f{bits}", " A,": f" {a},", "B": b, "C": c}
    for short, name in named.items():
        whole = [line.replace(short, name) for line in whole]
    return [".fpu vfpv4; " + with_arm_flags(is_thumb, line) for line in whole]


def mips(xlen, is_r6, bits):
    size, word, wide = "sd"[bits == 64], "wd"[bits == 64], xlen == 64
    other, skip = "ds"[bits == 64], "1f; xori $5,$5,2; xori $4,$4,1; 1:"
    lines = [
        *each("add sub mul div", "OP.F $f0,$f2,$f4"),
        *each("sqrt abs mov neg", "OP.F $f0,$f2"),
        *each("round trunc ceil floor", "OP.w.F $f6,$f2; mfc1 $4,$f6", *["OP.l.F $f6,$f2; dmfc1 $4,$f6"] * wide),
        f"cvt.{other}.F $f6,$f2; s{'dw'[bits == 64]}c1 $f6,0($7)",
        "mtc1 $5,$f6; cvt.F.w $f0,$f6",
        "mtc1 $5,$f6; mthc1 $6,$f6; sdc1 $f6,0($7); ldc1 $f8,8($7); mfhc1 $4,$f8; mfc1 $5,$f8",
        *["dmtc1 $5,$f7; cvt.F.l $f0,$f7"] * wide,
    ]
    if is_r6:
        conditions = "af un eq ueq lt ult le ule slt"
        lines += [
            *each(conditions, "cmp.OP.F $f0,$f2,$f4", "cmp.OP.F $f0,$f2,$f2"),
            *each("sel seleqz selnez maddf msubf", "OP.F $f0,$f2,$f4"),
            *each("bc1eqz bc1nez", f"OP $f2,{skip}"),
        ]
    else:
        lines += [
            *each(
                "f un eq ueq olt ult ole ule lt le", "c.OP.F $f2,$f4; movt $4,$5,$fcc0", f"c.OP.F $f2,$f2; bc1t {skip}"
            ),
            *each("t f", f"c.olt.F $fcc3,$f2,$f4; movOP.F $f0,$f2,$fcc3; movOP $6,$5,$fcc3; bc1OP $fcc3,{skip}"),
            *each("movz movn", "andi $5,$5,1; OP.F $f0,$f2,$5"),
            *each("madd msub nmadd nmsub", "OP.F $f0,$f0,$f2,$f4"),
            f"li $5,8; l{word}xc1 $f0,$5($7); s{word}xc1 $f4,$5($7)",
            *["ldc1 $f6,8($7); mfc1 $4,$f7; mtc1 $5,$f7; sdc1 $f6,0($7); mtc1 $6,$f6; sdc1 $f6,8($7)"] * (not wide),
        ]
    loads = "; ".join(f"l{word}c1 $f{2 * n},{8 * n}($7)" for n in range(3))
    return [f"{loads}; {line.replace('.F', '.' + size)}; s{word}c1 $f0,24($7)" for line in lines]


def powerpc(xlen, bits):
    size, suffix = "sd"[bits == 64], "s" * (bits == 32)
    lines = [
        *each("fadd fsub fmul fdiv", f"OP{suffix} 1,2,3"),
        *each("fmadd fmsub fnmadd fnmsub", f"OP{suffix} 1,2,3,1"),
        *each("fmr fneg fabs fnabs frsp", "OP 1,2"),
        *each("3 2", "fcmpu 7,2,OP"),
        "fctiwz 4,2; stfiwx 4,0,6",
        *each(
            f"lf{size} stf{size}", "OP 1,8(6)", "OPu 1,8(6)", "li 7,8; OPx 1,6,7", "OPx 1,0,6", "li 7,16; OPux 1,6,7"
        ),
    ]
    if xlen == 64:
        lines += [
            *each(f"frin friz frip frim fsqrt{suffix}", "OP 1,2"),
            *each("fcpsgn xxlxor xxlor xxmrghd xvcmpeqdp xvcmpgtdp xvcmpgedp", "OP 1,2,3"),
            *each("xvcmpgtdp fcpsgn", "OP 4,2,3; xxsel 1,2,3,4"),
            *each("fctidz fctiduz", "OP 4,2; mfvsrd 3,4"),
            "fctiwuz 4,2; mfvsrwz 3,4",
            *each("fcfid fcfidu", f"mtvsrd 4,4; OP{suffix} 1,4"),
            *each("mtvsrwa mtvsrwz", "OP 1,4"),
            *each("lfiwax lfiwzx", "OP 1,0,6"),
            *["xscvdpspn 4,2; mfvsrd 3,4; srdi 3,3,32; xscvspdpn 1,4"] * (bits == 32),
        ]
    loads = "; ".join(f"lf{size} {1 + n},{8 * n}(6)" for n in range(3))
    return [with_powerpc_flags(f"mr 9,6; {loads}; {line}; stfd 1,24(9)") for line in lines]


def _both(snippets, *arguments):
    return {line: bits for bits in (32, 64) for line in snippets(*arguments, bits)}


# For each variant of `snippets`: each snippet, and its width.
FLOAT_SNIPPETS = {
    "riscv64": _both(riscv, 64),
    "riscv32": _both(riscv, 32),
    "mips": _both(mips, 32, False),
    "mips32r6": _both(mips, 32, True),
    "mips64el": _both(mips, 64, False),
    "powerpc": _both(powerpc, 32),
    "powerpc64le": _both(powerpc, 64),
    "arm": _both(arm, False),
    "thumb": _both(arm, True),
    "aarch64-pauth": _both(aarch64),
}
