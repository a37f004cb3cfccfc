/* A qemu plugin that prints how many instructions a single-threaded program executed.
 * count-instructions builds it. Debian ships no header for plugins, so the interface is declared here. */
#include <inttypes.h>
#include <stdio.h>

struct qemu_plugin_tb;

size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *block);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*call)(uint64_t, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *block, void (*call)(unsigned, void *),
                                          int flags, void *argument);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*call)(uint64_t, void *), void *argument);
int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv);

const int qemu_plugin_version = PLUGIN_VERSION;

static uint64_t executed;

static void on_execute(__attribute__((unused)) unsigned cpu, void *length)
{
    executed += (uintptr_t)length;
}

static void on_translate(__attribute__((unused)) uint64_t id, struct qemu_plugin_tb *block)
{
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_execute, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void on_end(__attribute__((unused)) uint64_t id, __attribute__((unused)) void *argument)
{
    fprintf(stderr, "instructions: %" PRIu64 "\n", executed);
}

int qemu_plugin_install(uint64_t id, __attribute__((unused)) const void *info,
                        __attribute__((unused)) int argc, __attribute__((unused)) char **argv)
{
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
    qemu_plugin_register_atexit_cb(id, on_end, NULL);
    return 0;
}
