#include "engine/session/keys.h"

#include "engine/base/util.h"
#include "engine/tasks/task.h"

#define MODEL(name, kind) #name, ULNA_KEY_##kind, offsetof(ulna_model_settings, name)

const ulna_key ulna_model_keys[] = {
    {MODEL(backend, TEXT)},
    {MODEL(fp16, SWITCH)},
    {MODEL(labels, PATH)},
    {MODEL(signature, TEXT)},
    {MODEL(max_opset, COUNT), NULL, 1, 1000},
    {MODEL(outputs, LIST)},
    {MODEL(state, PAIRS)},
    {MODEL(mean, TRIPLE)},
    {MODEL(std, TRIPLE), .min = 1},
    {MODEL(background, TRIPLE), .max = 255},
    {MODEL(colors, WORD), ULNA_WORDS("rgb", "bgr")},
    {MODEL(resize, WORD), ULNA_WORDS("auto", "stretch", "crop", "letterbox")},
    {MODEL(layout, WORD), ULNA_WORDS("auto", "nhwc", "nchw")},
    {MODEL(width, COUNT), NULL, 1, 1 << 16},
    {MODEL(height, COUNT), NULL, 1, 1 << 16},
    {MODEL(max_input_pixels, COUNT), NULL, 1, 1 << 28},
    {MODEL(decoder, NAME), .name_at = ulna_decoder_name},
    {MODEL(softmax, SWITCH)},
    {MODEL(min_score, FRACTION)},
    {MODEL(iou, FRACTION)},
    {MODEL(max_detections, COUNT), NULL, 1, 10000},
    {0},
};

_Static_assert(ULNA_COUNT(ulna_model_keys) <= ULNA_MAX_KEYS, "raise ULNA_MAX_KEYS");
