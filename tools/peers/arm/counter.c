// A QEMU plugin that counts the instructions of all threads.
//
// It keeps the count in the file that COUNT_FILE names: at the end, and whenever the program calls getppid, so that a
// program can read its own. At the end it lists each block's address, length and runs in BLOCKS_FILE, if that is set.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// Distributions ship no header for these.
typedef uint64_t Id;
void qemu_plugin_register_vcpu_tb_trans_cb(Id, void (*)(Id, void *));
void qemu_plugin_register_vcpu_tb_exec_cb(void *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_syscall_ret_cb(Id, void (*)(Id, unsigned, int64_t, int64_t));
void qemu_plugin_register_atexit_cb(Id, void (*)(Id, void *), void *);
size_t qemu_plugin_tb_n_insns(const void *);
uint64_t qemu_plugin_tb_vaddr(const void *);

int qemu_plugin_version = PLUGIN_VERSION;

enum { GETPPID = 173 };

typedef struct Block {
    uint64_t address, length, runs;
    struct Block *earlier;
} Block;

// QEMU translates one block at a time.
static Block *latest;

// Threads may lose each other's runs of one block, but only one thread runs kernels.
static void note_run(unsigned thread, void *block) { ((Block *)block)->runs++; }

static void note_block(Id id, void *code) {
    Block *block = malloc(sizeof *block);
    *block = (Block){qemu_plugin_tb_vaddr(code), qemu_plugin_tb_n_insns(code), 0, latest};
    latest = block;
    qemu_plugin_register_vcpu_tb_exec_cb(code, note_run, 0, block);
}

static void write_count(void) {
    uint64_t count = 0;
    for (const Block *block = latest; block; block = block->earlier) count += block->length * block->runs;
    FILE *file = fopen(getenv("COUNT_FILE"), "w");
    fprintf(file, "%lu\n", count);
    fclose(file);
}

static void note_call(Id id, unsigned thread, int64_t call, int64_t result) {
    if (call == GETPPID) write_count();
}

static void finish(Id id, void *nothing) {
    write_count();
    if (!getenv("BLOCKS_FILE")) return;
    FILE *file = fopen(getenv("BLOCKS_FILE"), "w");
    for (const Block *block = latest; block; block = block->earlier) {
        fprintf(file, "%lu %lu %lu\n", block->address, block->length, block->runs);
    }
    fclose(file);
}

int qemu_plugin_install(Id id, const void *machine, int count, char **arguments) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, note_block);
    qemu_plugin_register_vcpu_syscall_ret_cb(id, note_call);
    qemu_plugin_register_atexit_cb(id, finish, NULL);
    return getenv("COUNT_FILE") == NULL;
}
