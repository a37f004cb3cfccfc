/* `ulna devices`: what this machine can compute on. */
#include <stdio.h>
#include <string.h>

#include "backends/cpu/cpu.h"
#include "backends/opencl/opencl.h"
#include "engine/graph/memory.h"
#include "engine/graph/util.h"
#include "engine/runtime/cores.h"
#include "server/cli/command.h"
#include "server/codec/json_writer.h"
#include "server/codec/text.h"

static const ulna_flag flags[] = {
    {"json", NULL, "print them as JSON"},
    {0},
};

/* Those that matter to inference, as Linux names them. */
static const char *const features[] = {"neon",     "asimd",   "vfpv4",    "asimdhp",    "asimddp", "i8mm",
                                       "bf16",     "sve",     "sve2",     "avx2",       "fma",     "f16c",
                                       "avx_vnni", "avx512f", "avx512bw", "avx512_vnni"};

/* A failure to allocate marks the document that holds the item. */
typedef struct {
    cJSON *root;
    bool failed;
} document;

static cJSON *add(document *to, cJSON *parent, const char *key, cJSON *item)
{
    if (key ? cJSON_AddItemToObject(parent, key, item) : cJSON_AddItemToArray(parent, item))
        return item;
    cJSON_Delete(item);
    to->failed = true;
    return NULL;
}

static void add_text(document *to, cJSON *parent, const char *key, const char *text)
{
    add(to, parent, key, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

static void add_features(document *to, cJSON *list)
{
    FILE *file = fopen("/proc/cpuinfo", "re");
    char line[8192];
    bool found = false;
    while (file && !found && fgets(line, sizeof line, file))
        found = strncmp(line, "Features", 8) == 0 || strncmp(line, "flags", 5) == 0;
    for (char *rest = found ? line : NULL, *word; (word = strsep(&rest, " \n"));)
        for (size_t i = 0; i < ULNA_COUNT(features); i++)
            if (strcmp(word, features[i]) == 0)
                add_text(to, list, NULL, word);
    if (file)
        fclose(file);
}

static void add_cpu(document *to)
{
    cJSON *cpu = add(to, to->root, "cpu", cJSON_CreateObject());
    const ulna_backend *best = ulna_cpu_backend(0, false, NULL);
    add_text(to, cpu, "backend", best ? best->name : "reference");
    add(to, cpu, "big_cores", cJSON_CreateNumber((double)ulna_core_count()));
    add_features(to, add(to, cpu, "features", cJSON_CreateArray()));
    cJSON *sets = add(to, cpu, "kernels", cJSON_CreateArray());
    const char *name;
    for (size_t i = 0; ulna_cpu_backend(i, false, &name); i++)
        add_text(to, sets, NULL, name);
}

static void add_opencl(document *to, const char *wanted)
{
    ulna_opencl_devices devices;
    ulna_error problem;
    size_t chosen = 0;
    const bool usable = ulna_opencl_list(&devices, &problem) == ULNA_OK &&
                        ulna_opencl_choose(&devices, wanted, &chosen, &problem) == ULNA_OK;
    cJSON *list = add(to, to->root, "opencl", cJSON_CreateArray());
    for (size_t i = 0; i < devices.count; i++) {
        const ulna_opencl_device_info *info = &devices.at[i];
        cJSON *device = add(to, list, NULL, cJSON_CreateObject());
        add_text(to, device, "name", info->name);
        add(to, device, "chosen", cJSON_CreateBool(usable && i == chosen));
        add_text(to, device, "kind", info->kind);
        add_text(to, device, "platform", info->platform);
        add_text(to, device, "version", info->version);
        add_text(to, device, "driver", info->driver);
        add(to, device, "compute_units", cJSON_CreateNumber(info->compute_units));
        add(to, device, "memory_bytes", cJSON_CreateNumber((double)info->memory_bytes));
        add(to, device, "shared_memory", cJSON_CreateBool(info->shares_memory));
        add(to, device, "half_arithmetic", cJSON_CreateBool(info->has_half_arithmetic));
        add_text(to, device, "dot_product", info->dot_product);
    }
    add_text(to, to->root, "opencl_error", usable ? NULL : problem.message);
}

static void write_value(ulna_buffer *out, const cJSON *value)
{
    if (cJSON_IsString(value)) {
        ulna_text_tame(value->valuestring);
        ulna_buffer_print(out, " %s", value->valuestring);
    } else if (cJSON_IsNumber(value)) {
        ulna_buffer_print(out, " %.0f", value->valuedouble);
    } else if (value->child) {
        for (const cJSON *item = value->child; item; item = item->next)
            write_value(out, item);
    } else {
        ulna_buffer_text(out, cJSON_IsTrue(value) ? " yes" : cJSON_IsFalse(value) ? " no" : " none");
    }
}

static void write_fields(ulna_buffer *out, const cJSON *object)
{
    for (const cJSON *field = object->child; field; field = field->next) {
        ulna_buffer_print(out, "\n  %-16s", field->string);
        write_value(out, field);
    }
}

static void write_text(ulna_buffer *out, const cJSON *root)
{
    const cJSON *problem = cJSON_GetObjectItem(root, "opencl_error"), *device;
    int index = 0;
    ulna_buffer_text(out, "CPU");
    write_fields(out, cJSON_GetObjectItem(root, "cpu"));
    cJSON_ArrayForEach (device, cJSON_GetObjectItem(root, "opencl")) {
        ulna_buffer_print(out, "\nOpenCL device %d", index++);
        write_fields(out, device);
    }
    if (cJSON_IsString(problem)) {
        ulna_buffer_text(out, "\nOpenCL is not available:");
        write_value(out, problem);
    }
}

static ulna_exit show(const ulna_arguments *arguments, ulna_settings *settings, ulna_error *err)
{
    document all = {cJSON_CreateObject()};
    add_cpu(&all);
    add_opencl(&all, settings->opencl_device);
    ulna_buffer out = {.failed = all.failed};
    if (ulna_argument(arguments, "json"))
        ulna_json_document(&out, all.root);
    else if (!all.failed)
        write_text(&out, all.root);
    if (!out.failed)
        printf("%.*s\n", (int)out.size, (const char *)out.bytes);
    ulna_free(out.bytes);
    cJSON_Delete(all.root);
    return ulna_buffer_status(&out, err) == ULNA_OK ? ULNA_EXIT_OK : ULNA_EXIT_FAILURE;
}

static ulna_exit run(const ulna_arguments *arguments, ulna_error *err)
{
    return ulna_with_settings(arguments, show, err);
}

const ulna_command ulna_devices_command = {
    "devices", "", "List the CPU's features and the OpenCL devices.", 0, 0, flags, run};
