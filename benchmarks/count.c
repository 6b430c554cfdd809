/* A QEMU plug-in that counts how often each instruction runs, and writes "address count" lines to out=FILE.
   Debian ships no qemu-plugin.h, so the calls of plug-in API 1 (QEMU 7.2) are declared here. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t qemu_plugin_tb_n_insns(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
uint64_t qemu_plugin_insn_vaddr(const void *instruction);
void qemu_plugin_register_vcpu_tb_exec_inline(void *block, int operation, void *counter, uint64_t amount);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, void *));
void qemu_plugin_register_atexit_cb(uint64_t id, void (*)(uint64_t, void *), void *);

int qemu_plugin_version = 1;
enum { INLINE_ADD = 0 };

/* Translated blocks may overlap, so an address may be written more than once. */
static struct block { struct block *next; uint64_t runs; size_t length; uint64_t addresses[]; } *blocks;
static char *path;

static void translated(uint64_t id, void *translation) {
  size_t length = qemu_plugin_tb_n_insns(translation);
  struct block *block = malloc(sizeof *block + length * sizeof *block->addresses);
  *block = (struct block){blocks, 0, length};
  blocks = block;
  for (size_t i = 0; i < length; i++)
    block->addresses[i] = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(translation, i));
  qemu_plugin_register_vcpu_tb_exec_inline(translation, INLINE_ADD, &block->runs, 1);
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
