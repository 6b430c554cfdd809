"""The numbers of the DWARF 5 standard, and those for the names that metadata uses."""

from __future__ import annotations

from typing import Final

# Tags
FORMAL_PARAMETER: Final = 0x05
IMPORTED_DECLARATION: Final = 0x08
LABEL: Final = 0x0A
LEXICAL_BLOCK: Final = 0x0B
MEMBER: Final = 0x0D
COMPILE_UNIT: Final = 0x11
STRING_TYPE: Final = 0x12
SUBROUTINE_TYPE: Final = 0x15
UNSPECIFIED_PARAMETERS: Final = 0x18
VARIANT: Final = 0x19
COMMON_BLOCK: Final = 0x1A
INHERITANCE: Final = 0x1C
INLINED_SUBROUTINE: Final = 0x1D
MODULE: Final = 0x1E
SUBRANGE_TYPE: Final = 0x21
BASE_TYPE: Final = 0x24
ENUMERATOR: Final = 0x28
FRIEND: Final = 0x2A
SUBPROGRAM: Final = 0x2E
TEMPLATE_TYPE_PARAMETER: Final = 0x2F
TEMPLATE_VALUE_PARAMETER: Final = 0x30
VARIANT_PART: Final = 0x33
VARIABLE: Final = 0x34
NAMESPACE: Final = 0x39
UNSPECIFIED_TYPE: Final = 0x3B
GENERIC_SUBRANGE: Final = 0x45

# Attributes
LOCATION: Final = 0x02
NAME: Final = 0x03
BYTE_SIZE: Final = 0x0B
BIT_SIZE: Final = 0x0D
STMT_LIST: Final = 0x10
LOW_PC: Final = 0x11
HIGH_PC: Final = 0x12
LANGUAGE: Final = 0x13
DISCR: Final = 0x15
DISCR_VALUE: Final = 0x16
IMPORT: Final = 0x18
STRING_LENGTH: Final = 0x19
COMP_DIR: Final = 0x1B
CONST_VALUE: Final = 0x1C
CONTAINING_TYPE: Final = 0x1D
DEFAULT_VALUE: Final = 0x1E
INLINE: Final = 0x20
LOWER_BOUND: Final = 0x22
PRODUCER: Final = 0x25
PROTOTYPED: Final = 0x27
UPPER_BOUND: Final = 0x2F
ABSTRACT_ORIGIN: Final = 0x31
ACCESSIBILITY: Final = 0x32
ARTIFICIAL: Final = 0x34
CALLING_CONVENTION: Final = 0x36
COUNT: Final = 0x37
DATA_MEMBER_LOCATION: Final = 0x38
DECL_FILE: Final = 0x3A
DECL_LINE: Final = 0x3B
DECLARATION: Final = 0x3C
ENCODING: Final = 0x3E
EXTERNAL: Final = 0x3F
FRAME_BASE: Final = 0x40
FRIEND_OF: Final = 0x41
SPECIFICATION: Final = 0x47
TYPE: Final = 0x49
VIRTUALITY: Final = 0x4C
VTABLE_ELEM_LOCATION: Final = 0x4D
ALLOCATED: Final = 0x4E
ASSOCIATED: Final = 0x4F
DATA_LOCATION: Final = 0x50
BYTE_STRIDE: Final = 0x51
RANGES: Final = 0x55
CALL_COLUMN: Final = 0x57
CALL_FILE: Final = 0x58
CALL_LINE: Final = 0x59
BINARY_SCALE: Final = 0x5B
DECIMAL_SCALE: Final = 0x5C
EXPLICIT: Final = 0x63
ENDIANITY: Final = 0x65
MAIN_SUBPROGRAM: Final = 0x6A
DATA_BIT_OFFSET: Final = 0x6B
ENUM_CLASS: Final = 0x6D
LINKAGE_NAME: Final = 0x6E
RANK: Final = 0x71
REFERENCE: Final = 0x77
RVALUE_REFERENCE: Final = 0x78
NORETURN: Final = 0x87
ALIGNMENT: Final = 0x88
EXPORT_SYMBOLS: Final = 0x89
DELETED: Final = 0x8A
GNU_VECTOR: Final = 0x2107
GNU_TEMPLATE_NAME: Final = 0x2110

# Forms
ADDRESS: Final = 0x01
DATA4: Final = 0x06
STRING: Final = 0x08
BLOCK: Final = 0x09
SDATA: Final = 0x0D
UDATA: Final = 0x0F
REF4: Final = 0x13
SEC_OFFSET: Final = 0x17
EXPRLOC: Final = 0x18
FLAG_PRESENT: Final = 0x19


def _numbered(prefix: str, runs: dict[int, str]) -> dict[str, int]:
    """Each run lists names with consecutive numbers, and a dash for a gap."""
    return {prefix + name: first + at for first, run in runs.items() for at, name in enumerate(run.split())}


TAGS: Final = _numbered(
    "DW_TAG_",
    {
        0x01: "array_type class_type - enumeration_type - - - imported_declaration - - - - member - pointer_type",
        0x10: "reference_type - string_type structure_type - - typedef union_type - variant - - inheritance - - ",
        0x1F: "ptr_to_member_type set_type subrange_type - - base_type - const_type file_type - - friend namelist",
        0x2F: "template_type_parameter template_value_parameter - - variant_part variable volatile_type",
        0x37: "restrict_type interface_type - imported_module unspecified_type - imported_unit",
        0x42: "rvalue_reference_type template_alias - - - atomic_type - - - immutable_type",
        0x4106: "GNU_template_template_param GNU_template_parameter_pack",
    },
)
ENCODINGS: Final = _numbered(
    "DW_ATE_",
    {
        0x01: """address boolean complex_float float signed signed_char unsigned unsigned_char imaginary_float
            packed_decimal numeric_string edited signed_fixed unsigned_fixed decimal_float UTF UCS ASCII""",
        0x80: "lo_user",
    },
)
LANGUAGES: Final = _numbered(
    "DW_LANG_",
    {
        0x01: """C89 C Ada83 C_plus_plus Cobol74 Cobol85 Fortran77 Fortran90 Pascal83 Modula2 Java C99 Ada95 Fortran95
            PLI ObjC ObjC_plus_plus UPC D Python OpenCL Go Modula3 Haskell C_plus_plus_03 C_plus_plus_11 OCaml Rust C11
            Swift Julia Dylan C_plus_plus_14 Fortran03 Fortran08 RenderScript BLISS Kotlin Zig Crystal""",
    },
)
VIRTUALITIES: Final = _numbered("DW_VIRTUALITY_", {1: "virtual pure_virtual"})
# An expression's operations that mean the same in metadata; the value is the code and its number of operands.
OPERATIONS: Final = {
    name: (code, int(name in ("DW_OP_constu", "DW_OP_consts", "DW_OP_plus_uconst", "DW_OP_deref_size")))
    for name, code in _numbered(
        "DW_OP_",
        {
            0x06: "deref",
            0x10: """constu consts dup drop over - swap rot - abs and div minus mod mul neg not or plus plus_uconst
                shl shr shra xor - eq ge gt le lt ne - lit0""",
            0x94: "deref_size - - push_object_address",
            0x9F: "stack_value",
        },
    ).items()
}
