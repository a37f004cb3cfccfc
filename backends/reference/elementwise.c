#include "backends/reference/arithmetic.h"
#include "backends/reference/values.h"
#include "backends/reference/walk.h"
#include "engine/layers/unary.h"

static ulna_status map(const ulna_call *call)
{
    const ulna_tensor x = ulna_call_input(call, 0), y = ulna_call_output(call, 0);
    ulna_unary_map(call->layer, x.data, y.data, ulna_tensor_count(&y));
    return ULNA_OK;
}

/* TensorFlow's arithmetic, in which halves round up. */
static ulna_status fake_quantize(const ulna_call *call)
{
    const ulna_fake_quantize_params *params = call->layer->params;
    const ulna_tensor x = ulna_call_input(call, 0), y = ulna_call_output(call, 0);
    const float lowest = params->narrow_range ? 1 : 0, highest = (float)((1 << params->bits) - 1);
    const float scale = (params->max - params->min) / (highest - lowest);
    const float zero =
        roundf((float)ulna_clamped(lowest - params->min / scale, (ulna_clamp){lowest, highest}));
    const ulna_clamp range = {(lowest - zero) * scale, (highest - zero) * scale};
    for (size_t i = 0, count = ulna_tensor_count(&y); i < count; i++) {
        const float level =
            roundf(((float)ulna_clamped(ulna_real_at(&x, i), range) - range.min) * (1 / scale));
        ulna_set_real(&y, y.data, i, level * scale + range.min);
    }
    return ULNA_OK;
}

static ulna_status binary(const ulna_call *call)
{
    const ulna_binary_params *params = call->layer->params;
    const ulna_tensor a = ulna_call_input(call, 0), b = ulna_call_input(call, 1),
                      y = ulna_call_output(call, 0);
    const ulna_arithmetic arithmetic = ulna_arithmetic_of(*params, &a, &b, &y);
    ulna_cursor cursor = ulna_cursor_over(&y.shape, &a.shape, &b.shape, NULL);
    for (size_t i = 0, count = ulna_tensor_count(&y); i < count; i++, ulna_cursor_next(&cursor))
        ULNA_TRY(ulna_arithmetic_apply(&arithmetic, cursor.at[0], cursor.at[1], i, call->err));
    return ULNA_OK;
}

static ulna_status select_elements(const ulna_call *call)
{
    const ulna_tensor condition = ulna_call_input(call, 0), y = ulna_call_output(call, 0);
    const ulna_tensor yes = ulna_call_input(call, 1), no = ulna_call_input(call, 2);
    ulna_cursor cursor = ulna_cursor_over(&y.shape, &condition.shape, &yes.shape, &no.shape);
    for (size_t i = 0, count = ulna_tensor_count(&y); i < count; i++, ulna_cursor_next(&cursor)) {
        if (ulna_integer_at(&condition, cursor.at[0]))
            ulna_move_value(&y, i, &yes, cursor.at[1]);
        else
            ulna_move_value(&y, i, &no, cursor.at[2]);
    }
    return ULNA_OK;
}

const ulna_kernel ulna_reference_elementwise[] = {
    {&ulna_op_unary, map},
    {&ulna_op_quantize, map},
    {&ulna_op_dequantize, map},
    {&ulna_op_cast, map},
    {&ulna_op_fake_quantize, fake_quantize},
    {&ulna_op_binary, binary},
    {&ulna_op_select, select_elements},
    {0},
};
