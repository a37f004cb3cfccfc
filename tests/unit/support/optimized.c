#include "tests/unit/support/optimized.h"

#include <math.h>
#include <string.h>

#include "backends/reference/reference.h"
#include "engine/graph/check.h"
#include "engine/graph/copy.h"
#include "engine/graph/element.h"
#include "engine/layers/shape.h"

ulna_status test_optimize(ulna_graph *graph)
{
    const ulna_optimize_options options = {ulna_reference_backend.evaluate, 1 << 28};
    ULNA_TRY(ulna_optimize(graph, &options, &test_error));
    return ulna_graph_check(graph, &test_error);
}

static void require(const test_rewrite *row, ulna_status status)
{
    if (status)
        fail_msg("%s: %s\n%s", row->name, test_error.message, row->formula);
}

static void give_data(ulna_tensor *tensor)
{
    ulna_blob *blob = ulna_blob_create(ulna_tensor_bytes(tensor));
    ulna_tensor_set_blob(tensor, blob);
    ulna_blob_release(blob);
}

/* A copy in which every tensor has data. */
static ulna_graph *evaluated(const test_rewrite *row, const ulna_graph *source)
{
    ulna_graph *graph = ulna_graph_copy(source);
    test_seed(7);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        give_data(graph->inputs.at[i].tensor);
        test_fill(graph->inputs.at[i].tensor);
    }
    for (ulna_layer *layer = graph->first; layer; layer = layer->next) {
        require(row, ulna_layer_infer(layer, &test_error));
        for (size_t i = 0; i < layer->output_count; i++)
            give_data(layer->outputs[i]);
        if (ulna_is_view(layer))
            ulna_tensor_set_blob(layer->outputs[0], layer->inputs[0]->blob);
        else
            require(row, ulna_reference_backend.evaluate(layer, &test_error));
    }
    return graph;
}

static void compare(const test_rewrite *row, const ulna_tensor *got, const ulna_tensor *want)
{
    if (!ulna_same_encoding(got, want) || !ulna_shape_equal(&got->shape, &want->shape))
        fail_msg("%s: an output is %s %s\n%s", row->name, ulna_types[got->type].name,
                 ulna_shape_text(&got->shape).text, row->formula);
    double largest = 0;
    for (size_t i = 0; i < ulna_tensor_count(want); i++)
        largest = fmax(largest, fabs(ulna_get_number(want->type, want->data, i)));
    const double bound =
        ulna_types[want->type].is_float ? 1e-5 * (1 + (isinf(largest) ? 0 : largest)) : row->steps;
    for (size_t i = 0; i < ulna_tensor_count(want); i++) {
        const double a = ulna_get_number(got->type, got->data, i),
                     b = ulna_get_number(want->type, want->data, i);
        if (a != b && !(fabs(a - b) <= bound))
            fail_msg("%s: element %zu is %.9g, want %.9g\n%s", row->name, i, a, b, row->formula);
    }
}

static void expect_kinds(const test_rewrite *row, const ulna_graph *graph, const char *want, const char *when)
{
    if (want && strcmp(test_kinds_of(graph).text, want) != 0)
        fail_msg("%s: %s got \"%s\", want \"%s\"\n%s", row->name, when, test_kinds_of(graph).text, want,
                 row->formula);
}

static void optimize_for_good(const test_rewrite *row, ulna_graph *graph)
{
    require(row, test_optimize(graph));
    const test_kinds kinds = test_kinds_of(graph);
    const size_t tensor_count = graph->tensor_count;
    require(row, test_optimize(graph));
    expect_kinds(row, graph, kinds.text, "the second time");
    if (graph->tensor_count != tensor_count)
        fail_msg("%s: a second run rewrote the graph\n%s", row->name, row->formula);
}

static void check(const test_rewrite *row, const ulna_graph *original, const ulna_graph *want,
                  bool shapes_come_later)
{
    ulna_graph *graph = ulna_graph_copy(original);
    if (shapes_come_later) {
        for (size_t i = 0; i < graph->inputs.count; i++)
            graph->inputs.at[i].tensor->shape = ULNA_UNKNOWN_SHAPE;
        optimize_for_good(row, graph);
        expect_kinds(row, graph, row->kinds_at_load, "at load");
        for (size_t i = 0; i < graph->inputs.count; i++)
            graph->inputs.at[i].tensor->shape = graph->inputs.at[i].declared;
    }
    optimize_for_good(row, graph);
    expect_kinds(row, graph, row->kinds, shapes_come_later ? "for the plan" : "with shapes");
    ulna_graph *got = evaluated(row, graph);
    for (size_t i = 0; i < want->outputs.count; i++)
        compare(row, got->outputs.at[i].tensor, want->outputs.at[i].tensor);
    ulna_graph_release(got);
    ulna_graph_release(graph);
}

/* The linker sends the engine's calls here. The one that counts this down to 0 fails. */
static size_t until_failure;

static bool fails(void)
{
    return until_failure && --until_failure == 0;
}

void *real_region_array(ulna_region *region, size_t count,
                        size_t item_size) __asm__("__real_ulna_region_array");
void *wrap_region_array(ulna_region *region, size_t count,
                        size_t item_size) __asm__("__wrap_ulna_region_array");
ulna_blob *real_blob_create(size_t size) __asm__("__real_ulna_blob_create");
ulna_blob *wrap_blob_create(size_t size) __asm__("__wrap_ulna_blob_create");

void *wrap_region_array(ulna_region *region, size_t count, size_t item_size)
{
    return fails() ? NULL : real_region_array(region, count, item_size);
}

ulna_blob *wrap_blob_create(size_t size)
{
    return fails() ? NULL : real_blob_create(size);
}

static void check_short_of_memory(const test_rewrite *row, const ulna_graph *original)
{
    for (size_t point = 1, left = 0; !left; point++) {
        ulna_graph *graph = ulna_graph_copy(original);
        until_failure = point;
        const ulna_status status = test_optimize(graph);
        left = until_failure;
        until_failure = 0;
        if (!left && status != ULNA_NO_MEMORY)
            fail_msg("%s: status %d when allocation %zu failed\n%s", row->name, status, point, row->formula);
        ulna_graph_release(graph);
    }
}

void test_rewrites(const test_rewrite *rows, size_t count)
{
    for (const test_rewrite *row = rows; row < rows + count; row++) {
        test_seed(1);
        ulna_graph *original = test_formula(row->formula), *want = evaluated(row, original);
        check(row, original, want, false);
        check(row, original, want, true);
        if (row->kinds)
            check_short_of_memory(row, original);
        ulna_graph_release(want);
        ulna_graph_release(original);
    }
}
