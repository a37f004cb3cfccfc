#include "engine/layers/reduce.h"

#include "backends/reference/values.h"
#include "backends/reference/walk.h"

/* The values that make one output: `count` of them, at `first` plus the cursor's place. */
typedef struct {
    const ulna_tensor *x;
    ulna_cursor cursor;
    size_t first, count;
} group;

static size_t next_member(group *members)
{
    const size_t index = members->first + members->cursor.at[0];
    ulna_cursor_next(&members->cursor);
    return index;
}

/* Exact for quantized values, but for the product, which is of real values. A mean is left undivided. */
static double fold_numbers(ulna_reduce_function function, group *members)
{
    double result = function == ULNA_REDUCE_PROD ? 1 : 0;
    if (function == ULNA_REDUCE_MAX)
        result = -INFINITY;
    else if (function == ULNA_REDUCE_MIN)
        result = INFINITY;
    for (size_t i = 0; i < members->count; i++) {
        const double value = ulna_steps_at(members->x, next_member(members));
        if (function == ULNA_REDUCE_PROD)
            result *= value * ulna_scale_of(members->x, 0);
        else if (function == ULNA_REDUCE_SUM || function == ULNA_REDUCE_MEAN)
            result += value;
        else if (isnan(value) || (function == ULNA_REDUCE_MAX ? value > result : value < result))
            result = value;
    }
    return result;
}

static int64_t fold_integers(ulna_reduce_function function, group *members)
{
    const ulna_type_info *type = &ulna_types[members->x->type];
    const bool largest = function == ULNA_REDUCE_MAX || function == ULNA_REDUCE_ANY;
    const bool smallest = function == ULNA_REDUCE_MIN || function == ULNA_REDUCE_ALL;
    int64_t result = function == ULNA_REDUCE_PROD ? 1 : 0;
    if (largest)
        result = type->min;
    else if (smallest)
        result = type->max;
    for (size_t i = 0; i < members->count; i++) {
        const int64_t value = ulna_integer_at(members->x, next_member(members));
        if (largest || smallest)
            result = largest ? ULNA_MAX(result, value) : ULNA_MIN(result, value);
        else
            result = (int64_t)(function == ULNA_REDUCE_PROD ? (uint64_t)result * (uint64_t)value
                                                            : (uint64_t)result + (uint64_t)value);
    }
    return function == ULNA_REDUCE_MEAN && members->count ? result / (int64_t)members->count : result;
}

static ulna_status reduce(const ulna_call *call)
{
    const ulna_reduce_function function = ((const ulna_reduce_params *)call->layer->params)->function;
    const ulna_tensor x = ulna_call_input(call, 0), y = ulna_call_output(call, 0);
    const uint32_t reduced = ulna_reduced_axes(call->layer);
    ulna_cursor kept = {ulna_shape_without(&x.shape, reduced, true)};
    group members = {&x, {ulna_shape_without(&x.shape, ~reduced, true)}};
    ulna_dense_strides(&x.shape, kept.strides[0]);
    ulna_dense_strides(&x.shape, members.cursor.strides[0]);
    members.count = ulna_shape_span(&members.cursor.shape, 0, x.shape.rank);

    const size_t divisor = function == ULNA_REDUCE_MEAN ? members.count : 1;
    const float multiplier = ulna_sum_multiplier(&x, divisor, &y);
    const ulna_target target = ulna_target_of(&y, (ulna_clamp)ULNA_NO_CLAMP);
    for (size_t i = 0, count = ulna_tensor_count(&y); i < count; i++, ulna_cursor_next(&kept)) {
        members.first = kept.at[0];
        if (!ulna_holds(&x, ULNA_REALS) && !ulna_holds(&y, ULNA_REALS))
            ulna_set_integer(y.type, y.data, i, fold_integers(function, &members));
        else if (ulna_types[y.type].is_float || function == ULNA_REDUCE_PROD)
            ulna_set_double(&y, y.data, i, fold_numbers(function, &members) / (double)divisor);
        else
            ulna_set_integer(y.type, y.data, i,
                             ulna_round_steps((float)fold_numbers(function, &members) * multiplier, target));
    }
    return ULNA_OK;
}

static ulna_status arg_extreme(const ulna_call *call)
{
    const ulna_arg_extreme_params *params = call->layer->params;
    const ulna_tensor x = ulna_call_input(call, 0), y = ulna_call_output(call, 0);
    const ulna_lines lines = ulna_lines_along(&x.shape, params->axis);
    for (size_t line = 0; line < lines.count; line++) {
        const size_t first = ulna_line_at(&lines, line, 0);
        size_t best = 0;
        for (size_t i = 1; i < lines.length; i++) {
            const int order = ulna_compare_at(&x, first + i * lines.stride, first + best * lines.stride);
            const bool is_better = params->smallest ? order < 0 : order > 0;
            if (is_better || (order == 0 && params->last))
                best = i;
        }
        ulna_set_integer(y.type, y.data, line, (int64_t)best);
    }
    return ULNA_OK;
}

/* The best elements so far, by their index in x, with the worst of them on top. */
typedef struct {
    const ulna_tensor *x;
    bool smallest;
    uint32_t *at;
    size_t count;
} heap;

static bool is_worse(const heap *best, uint32_t a, uint32_t b)
{
    const int order = ulna_compare_at(best->x, a, b);
    if (order == 0)
        return a > b;
    return best->smallest ? order > 0 : order < 0;
}

/* Puts an element in the place of `parent`, or as far below as it belongs. */
static void sift_down(const heap *best, size_t parent, uint32_t element)
{
    for (size_t child = 2 * parent + 1; child < best->count; child = 2 * parent + 1) {
        if (child + 1 < best->count && is_worse(best, best->at[child + 1], best->at[child]))
            child++;
        if (!is_worse(best, best->at[child], element))
            break;
        best->at[parent] = best->at[child];
        parent = child;
    }
    best->at[parent] = element;
}

static uint64_t top_k_scratch(const ulna_layer *layer)
{
    return (uint64_t)ulna_list_of(layer->inputs[1]).at[0] * sizeof(uint32_t);
}

static ulna_status top_k(const ulna_call *call)
{
    const ulna_top_k_params *params = call->layer->params;
    const ulna_tensor x = ulna_call_input(call, 0), values = ulna_call_output(call, 0),
                      indices = ulna_call_output(call, 1);
    const ulna_lines lines = ulna_lines_along(&x.shape, params->axis),
                     kept = ulna_lines_along(&values.shape, params->axis);
    for (size_t line = 0; line < lines.count; line++) {
        const size_t first = ulna_line_at(&lines, line, 0);
        heap best = {&x, params->smallest, call->scratch, kept.length};
        for (size_t i = kept.length; i-- > 0;)
            sift_down(&best, i, (uint32_t)(first + i * lines.stride));
        for (size_t i = kept.length; i < lines.length; i++)
            if (is_worse(&best, best.at[0], (uint32_t)(first + i * lines.stride)))
                sift_down(&best, 0, (uint32_t)(first + i * lines.stride));
        while (best.count > 0) {
            best.count--;
            const size_t to = ulna_line_at(&kept, line, best.count);
            ulna_move_value(&values, to, &x, best.at[0]);
            ulna_set_integer(indices.type, indices.data, to, (int64_t)((best.at[0] - first) / lines.stride));
            sift_down(&best, 0, best.at[best.count]);
        }
    }
    return ULNA_OK;
}

static ulna_status cumulative_sum(const ulna_call *call)
{
    const ulna_cumulative_sum_params *params = call->layer->params;
    const ulna_tensor x = ulna_call_input(call, 0), y = ulna_call_output(call, 0);
    const ulna_lines lines = ulna_lines_along(&x.shape, (int32_t)ulna_list_of(call->layer->inputs[1]).at[0]);
    const bool is_exact = ulna_holds(&x, ULNA_INTEGERS) && ulna_holds(&y, ULNA_INTEGERS);
    for (size_t line = 0; line < lines.count; line++) {
        uint64_t whole = params->multiplies ? 1 : 0;
        double real = (double)whole;
        for (size_t i = 0; i < lines.length; i++) {
            const size_t at = ulna_line_at(&lines, line, params->reverse ? lines.length - 1 - i : i);
            const uint64_t whole_before = whole;
            const double real_before = real;
            const uint64_t next = (uint64_t)ulna_integer_at(&x, at);
            whole = params->multiplies ? whole * next : whole + next;
            real = params->multiplies ? real * ulna_double_at(&x, at) : real + ulna_double_at(&x, at);
            if (is_exact)
                ulna_set_integer(y.type, y.data, at, (int64_t)(params->exclusive ? whole_before : whole));
            else
                ulna_set_double(&y, y.data, at, params->exclusive ? real_before : real);
        }
    }
    return ULNA_OK;
}

const ulna_kernel ulna_reference_reduce[] = {
    {&ulna_op_reduce, reduce},
    {&ulna_op_arg_extreme, arg_extreme},
    {&ulna_op_top_k, top_k, top_k_scratch},
    {&ulna_op_cumulative_sum, cumulative_sum},
    {0},
};
