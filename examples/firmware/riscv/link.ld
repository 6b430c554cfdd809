/* QEMU's virt board starts at the bottom of its RAM, whose first part stands in for flash here. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x80000000, LENGTH = 256K
    RAM (rw) : ORIGIN = 0x80040000, LENGTH = 16K
}
ENTRY(reset)

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text .text.*) *(.rodata .rodata.* .srodata .srodata.*) } > FLASH
    .data : ALIGN(8) { data_start = .; *(.data .data.* .sdata .sdata.*) data_end = .; } > RAM AT > FLASH
    .bss : { bss_start = .; *(.sbss .sbss.* .bss .bss.* COMMON) bss_end = .; } > RAM
    data_load = LOADADDR(.data);
    stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
