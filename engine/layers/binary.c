#include "engine/layers/binary.h"

#include "engine/layers/rules.h"

static ulna_status broadcast_inputs(ulna_layer *layer, ulna_error *err)
{
    ulna_shape shape = {0};
    for (size_t i = 0; i < layer->input_count; i++)
        ULNA_TRY(ulna_broadcast(&shape, &layer->inputs[i]->shape, err));
    layer->outputs[0]->shape = shape;
    return ULNA_OK;
}

static ulna_status infer_binary(ulna_layer *layer, ulna_error *err)
{
    const ulna_binary_params *params = layer->params;
    const ulna_tensor *a = layer->inputs[0], *b = layer->inputs[1], *y = layer->outputs[0];
    const bool is_test = params->function >= ULNA_BINARY_EQUAL;
    const unsigned kinds = params->function >= ULNA_BINARY_AND       ? ULNA_BOOLS
                           : is_test                                 ? ULNA_NUMBERS | ULNA_BOOLS
                           : params->function >= ULNA_BINARY_BIT_AND ? ULNA_INTEGERS
                                                                     : ULNA_NUMBERS;
    ULNA_TRY(ulna_expect_kind(a, kinds, err));
    ULNA_TRY(ulna_expect_kind(b, kinds, err));
    if (params->function != ULNA_BINARY_POW)
        ULNA_TRY(ulna_expect_type(b, a->type, err));
    ULNA_TRY(ulna_expect_type(y, is_test ? ULNA_BOOL : a->type, err));
    ULNA_TRY(ulna_expect_kind(y, kinds | ULNA_BOOLS, err));
    ULNA_TRY(ulna_expect_clamp(params->clamp, err));
    return broadcast_inputs(layer, err);
}

const char *const ulna_binary_words[] = {
    "add",     "sub",           "mul",         "div",       "max",       "min",     "squared_difference",
    "prelu",   "pow",           "floor_div",   "floor_mod", "mod",       "bit_and", "bit_or",
    "bit_xor", "shift_left",    "shift_right", "equal",     "not_equal", "less",    "less_equal",
    "greater", "greater_equal", "and",         "or",        "xor",       NULL};
_Static_assert(ULNA_COUNT(ulna_binary_words) == ULNA_BINARY_XOR + 2, "a word for each function");

const ulna_op ulna_op_binary = {
    .name = "binary",
    .summary = "A function of two tensors, broadcast as in NumPy. Comparisons and logic give BOOL. Plain "
               "integers wrap, their `div` truncates, and their division by 0 is an error. `floor_mod` has "
               "the divisor's sign and `mod` the dividend's. `prelu` is a where that is not negative, else "
               "a b. Functions of bits take plain integers. Inputs: a, b.",
    ULNA_INPUTS(2, 2),
    ULNA_DEFAULTS(ulna_binary_params, .clamp = ULNA_NO_CLAMP),
    ULNA_PARAMS(ULNA_CHOICE(ulna_binary_params, function, ulna_binary_words),
                ULNA_CLAMP_FIELD(ulna_binary_params)),
    .takes_fp64 = true,
    .infer = infer_binary,
};

static ulna_status infer_select(ulna_layer *layer, ulna_error *err)
{
    const ulna_tensor *const values[] = {layer->inputs[1], layer->inputs[2], layer->outputs[0]};
    ULNA_TRY(ulna_expect_type(layer->inputs[0], ULNA_BOOL, err));
    for (size_t i = 0; i < ULNA_COUNT(values); i++) {
        ULNA_TRY(ulna_expect_type(values[i], values[0]->type, err));
        ULNA_TRY(ulna_expect_kind(values[i], ULNA_NUMBERS | ULNA_BOOLS | ULNA_COMPLEX, err));
    }
    return broadcast_inputs(layer, err);
}

const ulna_op ulna_op_select = {
    .name = "select",
    .summary =
        "Chooses element by element, broadcast. Inputs: a BOOL condition, the values where it is true, "
        "the values where it is false.",
    ULNA_INPUTS(3, 3),
    .takes_fp64 = true,
    .infer = infer_select,
};
