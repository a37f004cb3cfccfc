#include "backends/cpu/tail.h"

#include <math.h>

#include "engine/layers/convolution.h"
#include "engine/layers/matmul.h"

static ulna_clamp clamp_of(const ulna_layer *layer)
{
    if (layer->op == &ulna_op_batch_matmul)
        return (ulna_clamp)ULNA_NO_CLAMP;
    if (layer->op == &ulna_op_fully_connected)
        return ((const ulna_fully_connected_params *)layer->params)->clamp;
    return ((const ulna_convolution_params *)layer->params)->clamp;
}

static void take_add(const ulna_compiler *compiler, ulna_tail *tail)
{
    const ulna_layer *add = ulna_cpu_follower(compiler, tail->end);
    if (!add || add->op != &ulna_op_binary || ulna_combination_of(compiler->kernels, add, &tail->sum) ||
        tail->sum.function != ULNA_BINARY_ADD)
        return;
    const bool second = add->inputs[1] == tail->output;
    const size_t count = ulna_tensor_count(tail->output);
    if (ulna_tensor_count(add->inputs[!second]) != count || ulna_tensor_count(add->outputs[0]) != count)
        return;
    tail->sum.readings[0] = ulna_reading_of(add->inputs[second]);
    tail->sum.readings[1] = ulna_reading_of(add->inputs[!second]);
    tail->addend = add->inputs[!second];
    tail->output = add->outputs[0];
    tail->end++;
    tail->kernel_adds = ulna_is_f32(tail->output) && tail->ending.clamp.min == -INFINITY &&
                        tail->ending.clamp.max == INFINITY;
    if (tail->kernel_adds)
        tail->ending = tail->sum.ending;
}

ulna_tail ulna_tail_of(const ulna_compiler *compiler, size_t index, bool may_add)
{
    const ulna_layer *layer = compiler->layers[index];
    ulna_tail tail = {.end = index + 1,
                      .output = layer->outputs[0],
                      .ending = ulna_ending_of(layer->outputs[0], clamp_of(layer))};
    if (may_add)
        take_add(compiler, &tail);
    tail.end = ulna_map_take(compiler, tail.end, tail.output, true, &tail.activation);
    tail.output = compiler->layers[tail.end - 1]->outputs[0];
    return tail;
}

void ulna_tail_apply(const ulna_tail *tail, uint8_t *y, const uint8_t *addend, size_t count)
{
    if (tail->addend && !tail->kernel_adds)
        ulna_combination_apply(&tail->sum, y, addend, y, count);
    ulna_map_apply(&tail->activation, y, y, count);
}

void ulna_tail_allow_overwrite(const ulna_tail *tail, ulna_step *step)
{
    step->may_overwrite = tail->kernel_adds ? tail->addend : NULL;
}

void ulna_tail_set_flip(ulna_tail *tail, uint8_t flip)
{
    if (tail->activation.kind == ULNA_MAP_NONE)
        (tail->addend ? &tail->sum.ending : &tail->ending)->flip = flip;
    else
        for (int i = 0; i < 256; i++)
            tail->activation.table[i] ^= flip ^ ulna_reading_of(tail->output).flip;
}
