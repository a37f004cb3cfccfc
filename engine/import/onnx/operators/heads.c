#include "engine/import/onnx/operators/heads.h"

#include "engine/layers/shape.h"

ulna_tensor *onnx_reshape_keeping(ulna_emitter *e, ulna_tensor *x, ulna_tensor *shape)
{
    return emit(e, &ulna_op_reshape, &(ulna_reshape_params){.zero_copies = true}, ULNA_TENSORS(x, shape));
}

ulna_tensor *onnx_split_heads(ulna_emitter *e, ulna_tensor *x, int32_t heads)
{
    return emit_move_axis(e, onnx_reshape_keeping(e, x, EMIT_INTEGERS(e, 0, 0, heads, -1)), 4, 2, 1);
}

ulna_tensor *onnx_merge_heads(ulna_emitter *e, ulna_tensor *x)
{
    return onnx_reshape_keeping(e, emit_move_axis(e, x, 4, 1, 2), EMIT_INTEGERS(e, 0, 0, -1));
}
