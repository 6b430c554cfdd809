# `make cortex-m` and `make riscv` each build the program and boot it. For another core: make cortex-m CPU=cortex-m0

BACKSAW ?= backsaw
CPU ?= cortex-m3
ARCH ?= rv32imac_zicsr
CFLAGS ?= -Os -Wall -Wextra
PROGRAM = $(CFLAGS) -ffunction-sections -fdata-sections main.c start.c $@/board.c -nostartfiles -T $@/link.ld -Wl,--gc-sections

.PHONY: all cortex-m riscv
all: cortex-m riscv

cortex-m:
	$(BACKSAW) run --target=arm-none-eabi -mcpu=$(CPU) $(PROGRAM)

riscv:
	$(BACKSAW) run --target=riscv32-unknown-elf -march=$(ARCH) -mcmodel=medany $(PROGRAM)
