/* Finds a model's inputs and outputs by name. */
#include "engine/runtime/loaded.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Names that differ only in letter case are neighbours. */
static int compare_names(const char *a, const char *b)
{
    const int order = strcasecmp(a, b);
    return order ? order : strcmp(a, b);
}

static int compare_tensors(const void *left, const void *right)
{
    const ulna_tensor *a = *(const ulna_tensor *const *)left, *b = *(const ulna_tensor *const *)right;
    const int order = compare_names(a->name, b->name);
    return order ? order : (a > b) - (a < b);
}

static const ulna_tensor **by_name(const ulna_tensor *tensors, size_t count, ulna_region *region)
{
    const ulna_tensor **sorted = ulna_region_new(region, const ulna_tensor *, count);
    if (!sorted)
        return NULL;
    for (size_t i = 0; i < count; i++)
        sorted[i] = &tensors[i];
    qsort(sorted, count, sizeof(const ulna_tensor *), compare_tensors);
    return sorted;
}

ulna_status ulna_index_ports(ulna_model_info *info, ulna_region *region, ulna_error *err)
{
    info->inputs_by_name = by_name(info->inputs, info->input_count, region);
    info->outputs_by_name = by_name(info->outputs, info->output_count, region);
    return info->inputs_by_name && info->outputs_by_name ? ULNA_OK : ulna_no_memory(err);
}

static size_t find(const ulna_tensor *tensors, const ulna_tensor *const *sorted, size_t count,
                   const char *name)
{
    size_t at = 0;
    for (size_t end = count; at < end;) {
        const size_t middle = at + (end - at) / 2;
        if (compare_names(sorted[middle]->name, name) < 0)
            at = middle + 1;
        else
            end = middle;
    }
    if (at < count && strcmp(sorted[at]->name, name) == 0)
        return (size_t)(sorted[at] - tensors);

    /* Two on each side show whether one alone is alike. */
    size_t alike = count, alike_count = 0;
    for (size_t i = at < 2 ? 0 : at - 2; i < count && i < at + 2; i++) {
        if (strcasecmp(sorted[i]->name, name) == 0) {
            alike = (size_t)(sorted[i] - tensors);
            alike_count++;
        }
    }
    return alike_count == 1 ? alike : count;
}

size_t ulna_find_input(const ulna_model_info *info, const char *name)
{
    return find(info->inputs, info->inputs_by_name, info->input_count, name);
}

size_t ulna_find_output(const ulna_model_info *info, const char *name)
{
    return find(info->outputs, info->outputs_by_name, info->output_count, name);
}
