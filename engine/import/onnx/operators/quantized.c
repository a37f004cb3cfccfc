/* A QLinear operator is the float operator between dequantize and quantize layers. That is the QDQ form,
 * which the optimizer turns into one quantized layer. */
#include "engine/import/onnx/node.h"
#include "engine/import/onnx/operators/window.h"
#include "engine/import/onnx/quantization.h"
#include "engine/import/onnx/tensor.h"

#include <string.h>

static onnx_scaling linear_scaling(const onnx_node *n)
{
    return (onnx_scaling){n->in[1], n->in[2], onnx_int(n, "axis", 1), onnx_int(n, "block_size", 0)};
}

static ulna_tensor *quantize_linear(onnx_node *n)
{
    const int32_t chosen = onnx_int(n, "output_dtype", 0);
    const ulna_tensor *zero_point = n->in[2];
    const ulna_stored_type *stored =
        zero_point ? emit_facts(n->e, zero_point).stored : onnx_type(n->e, chosen ? chosen : ONNX_UINT8);
    const ulna_type type = zero_point ? zero_point->type : stored->type;
    if (stored && (stored->kind == ULNA_STORED_SIGNED || stored->kind == ULNA_STORED_UNSIGNED))
        return onnx_quantize_narrow(n->e, n->in[0], linear_scaling(n), stored);
    return onnx_quantize(n->e, n->in[0], linear_scaling(n), type);
}

static ulna_tensor *dequantize_linear(onnx_node *n)
{
    const int32_t chosen = onnx_int(n, "output_dtype", 0);
    return onnx_dequantize(n->e, n->in[0], linear_scaling(n),
                           chosen ? onnx_type(n->e, chosen)->type : n->in[1]->type);
}

/* The input at `first`, which its scale and zero point follow. */
static ulna_tensor *real_input(const onnx_node *n, size_t first, int32_t axis)
{
    ulna_tensor **in = &n->in[first];
    if (!in[0] || !in[1])
        return emit_invalid(n->e, "input %zu or its scale is missing", first);
    return onnx_dequantize(n->e, in[0], (onnx_scaling){in[1], in[2], axis}, ULNA_FLOAT32);
}

/* Without a zero point the result has the type of `like`. */
static ulna_tensor *stored_output(const onnx_node *n, ulna_tensor *y, size_t scale, const ulna_tensor *like)
{
    ulna_tensor **in = &n->in[scale];
    if (!in[0] || !like)
        return emit_invalid(n->e, "an input or its output's scale is missing");
    return onnx_quantize(n->e, y, (onnx_scaling){in[0], in[1]}, (in[1] ? in[1] : like)->type);
}

/* A bias counts in steps of the product of the scales at inputs 1 and 4. */
static ulna_tensor *real_bias(const onnx_node *n, ulna_tensor *bias, float alpha)
{
    ulna_emitter *e = n->e;
    if (!bias || !n->in[1] || !n->in[4])
        return NULL;
    ulna_quant x, weights;
    ulna_tensor *scale;
    if (onnx_constant_quant(e, n->in[0], (onnx_scaling){n->in[1]}, &x) &&
        onnx_constant_quant(e, n->in[3], (onnx_scaling){n->in[4]}, &weights)) {
        const int count = ULNA_MAX(weights.channels, 1);
        scale = emit_constant(e, ULNA_FLOAT32, &(ulna_shape){1, {count}});
        for (int i = 0; scale->data && i < count; i++)
            ((float *)scale->data)[i] =
                alpha * x.scale * (weights.channels ? weights.scales[i] : weights.scale);
    } else {
        scale = emit_scaled(e, emit_binary(e, ULNA_BINARY_MUL, n->in[1], n->in[4]), alpha);
    }
    return onnx_dequantize(e, bias, (onnx_scaling){scale, NULL, -1}, ULNA_FLOAT32);
}

/* The name of the float operator: what follows "QLinear". */
static const char *float_operator_of(const onnx_node *n)
{
    return strchr(n->row->name, 'Q') + strlen("QLinear");
}

static ulna_tensor *convolution(onnx_node *n)
{
    ulna_tensor *x = real_input(n, 0, 1), *weights = real_input(n, 3, 0);
    return stored_output(n, onnx_lower_as(n, "Conv", ULNA_TENSORS(x, weights, real_bias(n, n->in[8], 1))), 6,
                         n->in[0]);
}

/* Scales may go by the rows of the first input of a product, and by the columns of the second. */
static ulna_tensor *binary(onnx_node *n)
{
    ulna_tensor *a = real_input(n, 0, -2), *b = real_input(n, 3, -1);
    return stored_output(n, onnx_lower_as(n, float_operator_of(n), ULNA_TENSORS(a, b)), 6, n->in[0]);
}

static ulna_tensor *gemm(onnx_node *n)
{
    ulna_tensor *a = real_input(n, 0, 0), *b = real_input(n, 3, onnx_int(n, "transB", 0) ? 0 : 1);
    ulna_tensor *y =
        onnx_lower_as(n, "Gemm", ULNA_TENSORS(a, b, real_bias(n, n->in[6], onnx_float(n, "alpha", 1))));
    return n->in[7] ? stored_output(n, y, 7, n->in[0]) : y;
}

static ulna_tensor *unary(onnx_node *n)
{
    ulna_emitter *e = n->e;
    ulna_tensor *x = real_input(n, 0, 1);
    const int rank = onnx_int(n, "channels_last", 0) ? emit_rank(e, x) : 2;
    if (rank < 2)
        return emit_unsupported(e, "channels_last for an input whose rank is not known before a run");
    n->opset = onnx_int(n, "opset", 13);
    ulna_tensor *y =
        onnx_lower_as(n, float_operator_of(n), ULNA_TENSORS(emit_move_axis(e, x, rank, rank - 1, 1)));
    return stored_output(n, emit_move_axis(e, y, rank, 1, rank - 1), 3, n->in[0]);
}

static ulna_tensor *where(onnx_node *n)
{
    ulna_tensor *yes = real_input(n, 1, 0), *no = real_input(n, 4, 0);
    return stored_output(n, emit_select(n->e, n->in[0], yes, no), 7, n->in[1]);
}

static ulna_tensor *concat(onnx_node *n)
{
    const size_t count = n->input_count / 3;
    ulna_tensor **parts = ulna_reader_new(n->e->reader, ulna_tensor *, count);
    if (!parts)
        return emit_dummy(n->e);
    for (size_t i = 0; i < count; i++)
        parts[i] = real_input(n, 2 + 3 * i, 0);
    return stored_output(n, onnx_lower_as(n, "Concat", parts, count), 0, n->in[2]);
}

const onnx_operator onnx_quantized[] = {
    {"DequantizeLinear", dequantize_linear, 2, ONNX_SETS_SCALES,
     .attributes = "axis block_size output_dtype"},
    {"QLinearConv", convolution, 2, ONNX_SETS_SCALES, .attributes = ONNX_WINDOW_ATTRIBUTES " group"},
    {"QLinearMatMul", binary, 2, ONNX_SETS_SCALES},
    {"QuantizeLinear", quantize_linear, 2, .attributes = "axis block_size output_dtype precision saturate"},
    {"com.microsoft.DequantizeLinear", dequantize_linear, 2, ONNX_SETS_SCALES, .attributes = "axis"},
    {"com.microsoft.QGemm", gemm, 2, ONNX_SETS_SCALES, .attributes = "alpha transA transB"},
    {"com.microsoft.QLinearAdd", binary, 2, ONNX_SETS_SCALES},
    {"com.microsoft.QLinearAveragePool", unary, 2, ONNX_SETS_SCALES,
     .attributes = ONNX_WINDOW_ATTRIBUTES " ceil_mode channels_last count_include_pad"},
    {"com.microsoft.QLinearConcat", concat, 4, ONNX_SETS_SCALES, .attributes = "axis"},
    {"com.microsoft.QLinearGlobalAveragePool", unary, 2, ONNX_SETS_SCALES, .attributes = "channels_last"},
    {"com.microsoft.QLinearLeakyRelu", unary, 2, ONNX_SETS_SCALES, .attributes = "alpha"},
    {"com.microsoft.QLinearMul", binary, 2, ONNX_SETS_SCALES},
    {"com.microsoft.QLinearSigmoid", unary, 2, ONNX_SETS_SCALES},
    {"com.microsoft.QLinearSoftmax", unary, 2, ONNX_SETS_SCALES, .attributes = "axis opset"},
    {"com.microsoft.QLinearWhere", where, 2, ONNX_SETS_SCALES},
    {"com.microsoft.QuantizeLinear", quantize_linear, 2, .attributes = "axis"},
    {0},
};
