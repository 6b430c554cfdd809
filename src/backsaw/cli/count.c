/* A QEMU plug-in that counts how often each instruction runs, and writes "address count" lines to out=FILE.
   Debian ships no qemu-plugin.h, so the few calls that it needs are declared here. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t qemu_plugin_tb_n_insns(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
uint64_t qemu_plugin_insn_vaddr(const void *instruction);
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, void (*)(unsigned, void *), int flags, void *);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, void *));
void qemu_plugin_register_atexit_cb(uint64_t id, void (*)(uint64_t, void *), void *);

#ifndef VERSION
#define VERSION 1 /* QEMU 9 and later want 2 */
#endif
int qemu_plugin_version = VERSION;

/* Translated blocks may overlap, so an address may be written more than once. */
static struct block { struct block *next; uint64_t runs; size_t length; uint64_t addresses[]; } *blocks;
static char *path;

static void ran(unsigned cpu, void *runs) { __atomic_fetch_add((uint64_t *)runs, 1, __ATOMIC_RELAXED); }

static void translated(uint64_t id, void *translation) {
  size_t length = qemu_plugin_tb_n_insns(translation);
  struct block *block = malloc(sizeof *block + length * sizeof *block->addresses);
  *block = (struct block){blocks, 0, length};
  blocks = block;
  for (size_t i = 0; i < length; i++)
    block->addresses[i] = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(translation, i));
  qemu_plugin_register_vcpu_tb_exec_cb(translation, ran, 0, &block->runs);
}

static void finished(uint64_t id, void *unused) {
  FILE *file = fopen(path, "w");
  for (struct block *block = blocks; block; block = block->next)
    for (size_t i = 0; i < block->length; i++) fprintf(file, "%" PRIu64 " %" PRIu64 "\n", block->addresses[i], block->runs);
  fclose(file);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
  if (argc != 1) return 1;
  path = strdup(argv[0] + strlen("out="));
  qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
  qemu_plugin_register_atexit_cb(id, finished, NULL);
  return 0;
}
