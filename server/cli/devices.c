/* `ulna devices`: what this machine can compute on. */
#include <stdio.h>
#include <string.h>

#include "backends/cpu/cpu.h"
#include "backends/opencl/opencl.h"
#include "engine/base/text.h"
#include "engine/base/util.h"
#include "engine/runtime/cores.h"
#include "server/cli/command.h"

static const ulna_flag flags[] = {
    {"json", NULL, "print them as JSON"},
    {0},
};

/* Those that matter to inference, as Linux names them. */
static const char *const features[] = {"neon",     "asimd",   "vfpv4",    "asimdhp",    "asimddp", "i8mm",
                                       "bf16",     "sve",     "sve2",     "avx2",       "fma",     "f16c",
                                       "avx_vnni", "avx512f", "avx512bw", "avx512_vnni"};

static void add_features(ulna_json list)
{
    FILE *file = fopen("/proc/cpuinfo", "re");
    char line[8192];
    bool found = false;
    while (file && !found && fgets(line, sizeof line, file))
        found = strncmp(line, "Features", 8) == 0 || strncmp(line, "flags", 5) == 0;
    for (char *rest = found ? line : NULL, *word; (word = strsep(&rest, " \n"));)
        for (size_t i = 0; i < ULNA_COUNT(features); i++)
            if (strcmp(word, features[i]) == 0)
                ulna_json_text(list, NULL, word);
    if (file)
        fclose(file);
}

static void add_cpu(ulna_json root)
{
    const ulna_json cpu = ulna_json_object(root, "cpu");
    const ulna_backend *best = ulna_cpu_backend(0, false, NULL);
    ulna_json_text(cpu, "backend", best ? best->name : "reference");
    ulna_json_integer(cpu, "big_cores", (int64_t)ulna_core_count());
    add_features(ulna_json_array(cpu, "features"));
    const ulna_json sets = ulna_json_array(cpu, "kernels");
    const char *name;
    for (size_t i = 0; ulna_cpu_backend(i, false, &name); i++)
        ulna_json_text(sets, NULL, name);
}

static void add_opencl(ulna_json root, const char *wanted)
{
    ulna_opencl_devices devices;
    ulna_error problem;
    size_t chosen = 0;
    const bool usable = ulna_opencl_list(&devices, &problem) == ULNA_OK &&
                        ulna_opencl_choose(&devices, wanted, &chosen, &problem) == ULNA_OK;
    const ulna_json list = ulna_json_array(root, "opencl");
    for (size_t i = 0; i < devices.count; i++) {
        const ulna_opencl_device_info *info = &devices.at[i];
        const ulna_json device = ulna_json_object(list, NULL);
        ulna_json_text(device, "name", info->name);
        ulna_json_bool(device, "chosen", usable && i == chosen);
        ulna_json_text(device, "kind", info->kind);
        ulna_json_text(device, "platform", info->platform);
        ulna_json_text(device, "version", info->version);
        ulna_json_text(device, "driver", info->driver);
        ulna_json_integer(device, "compute_units", info->compute_units);
        ulna_json_integer(device, "memory_bytes", (int64_t)info->memory_bytes);
        ulna_json_bool(device, "shared_memory", info->shares_memory);
        ulna_json_bool(device, "half_arithmetic", info->has_half_arithmetic);
        ulna_json_text(device, "dot_product", info->dot_product);
    }
    ulna_json_text(root, "opencl_error", usable ? NULL : problem.message);
}

static void write_value(ulna_buffer *out, const cJSON *value)
{
    if (value->valuestring) {
        ulna_text_tame(value->valuestring);
        ulna_buffer_print(out, " %s", value->valuestring);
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
    ulna_json_document document = {0};
    const ulna_json root = ulna_json_root_object(&document);
    add_cpu(root);
    add_opencl(root, settings->opencl_device);
    ulna_buffer out = {0};
    if (ulna_argument(arguments, "json") || document.has_failed)
        ulna_json_print(&document, &out);
    else
        write_text(&out, root.node);
    ulna_json_discard(&document);
    ulna_buffer_text(&out, "\n");
    return ulna_write_text(&out, NULL, err) == ULNA_OK ? ULNA_EXIT_OK : ULNA_EXIT_FAILURE;
}

const ulna_command ulna_devices_command = {"devices", "", "List the CPU's features and the OpenCL devices.",
                                           .flags = flags, .run = show};
