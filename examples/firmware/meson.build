# meson setup build --cross-file toolchains/riscv32.ini && meson test -C build
project('ticks', 'c', default_options: ['b_staticpic=false'])

script = meson.current_source_dir() / 'riscv/link.ld'
ticks = executable('ticks', 'main.c', 'start.c', 'riscv/board.c', link_args: ['-nostartfiles', '-T', script])
test('boots', ticks)
