#include "engine/layers/matmul.h"
#include "engine/import/onnx/node.h"

static ulna_tensor *matmul(onnx_node *n)
{
    if (onnx_int(n, "transBatchA", 0) || onnx_int(n, "transBatchB", 0))
        return emit_unsupported(n->e, "transposed batch axes");
    ulna_tensor *product =
        emit_matmul(n->e, n->in[0], onnx_int(n, "transA", 0), n->in[1], onnx_int(n, "transB", 0));
    return emit_scaled(n->e, product, onnx_float(n, "alpha", 1));
}

static ulna_tensor *gemm(onnx_node *n)
{
    ulna_emitter *e = n->e;
    const float beta = onnx_float(n, "beta", 1);
    ulna_tensor *c = n->in[2] && beta != 0 ? emit_scaled(e, n->in[2], beta) : NULL;
    ulna_tensor *product = matmul(n);

    /* A bias goes in at once, so that a quantized Gemm is one layer between its dequantize and quantize. */
    ulna_layer *layer = ulna_made_by(product, &ulna_op_fully_connected);
    const ulna_facts bias = emit_facts(e, c);
    if (!layer || !bias.is_constant || bias.shape.rank != 1 || bias.shape.dims[0] < 0 ||
        bias.shape.dims[0] != emit_length(e, layer->inputs[1], 0))
        return emit_add(e, product, c);
    ulna_layer_set_input(layer, 2, c);
    return product;
}

static ulna_tensor *einsum(onnx_node *n)
{
    const char *equation = ulna_proto_text(onnx_required(n, "equation", ATTRIBUTE_TEXT), ATTRIBUTE_TEXT);
    return emit_einsum(n->e, equation, n->in, n->input_count);
}

const onnx_operator onnx_matmul[] = {
    {"Einsum", einsum, 1, ONNX_VARIADIC, .attributes = "equation"},
    {"Gemm", gemm, 2, .attributes = "alpha beta transA transB"},
    {"MatMul", matmul, 2},
    {"com.microsoft.FusedMatMul", matmul, 2, .attributes = "alpha transA transB transBatchA transBatchB"},
    {0},
};
