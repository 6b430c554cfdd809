/* Everything lies in one piece of RAM from ORIGIN_OF_RAM on, which the emulator loads. */
SECTIONS {
  . = ORIGIN_OF_RAM;
  .text : { KEEP(*(.vectors)) *(.text .text.* .rodata .rodata.*) }
  .gnu.sgstubs ORIGIN_OF_RAM + 0x8000 : { *(.gnu.sgstubs*) }
  .data ORIGIN_OF_RAM + 0x9000 : { *(.data .data.* .bss .bss.*) }
}
