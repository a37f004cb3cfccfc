#include "engine/layers/regions.h"

#include "engine/layers/rules.h"

static ulna_status infer_roi_align(ulna_layer *layer, ulna_error *err)
{
    const ulna_roi_align_params *params = layer->params;
    const ulna_tensor *x = layer->inputs[0], *boxes = layer->inputs[1], *images = layer->inputs[2];
    ULNA_TRY(ulna_expect_type(x, ULNA_FLOAT32, err));
    ULNA_TRY(ulna_expect_rank(x, 4, 4, err));
    ULNA_TRY(ulna_expect_kind(images, ULNA_INDICES, err));
    ULNA_TRY(ulna_expect_rank(images, 1, 1, err));
    const int64_t regions = images->shape.dims[0], *dims = x->shape.dims;
    ULNA_TRY(ulna_expect_type(boxes, ULNA_FLOAT32, err));
    ULNA_TRY(ulna_expect_shape(boxes, &(ulna_shape){2, {regions, 4}}, err));
    ULNA_REQUIRE(dims[1] && dims[2], err, "'%s' has no pixels", x->name);
    ULNA_REQUIRE(params->rows > 0 && params->columns > 0 && params->samples >= 0, err,
                 "rows, columns and samples are %d, %d and %d, expected the first two above 0 and none below",
                 params->rows, params->columns, params->samples);
    ULNA_TRY(ulna_keep_type(layer, &(ulna_shape){4, {regions, params->rows, params->columns, dims[3]}}, err));
    const double bins = (double)params->rows * params->columns;
    const double samples =
        params->samples ? bins * params->samples * params->samples : bins + (double)(dims[1] * dims[2]);
    return ulna_expect_work((double)regions * (double)dims[3] * samples, err);
}

const ulna_op ulna_op_roi_align = {
    .name = "roi_align",
    .summary = "Cuts boxes into `rows` by `columns` bins, each the mean of `samples` by `samples` bilinear "
               "samples; 0 takes one for each pixel. `scale` turns the boxes' units into pixels, whose "
               "centres are at 0.5 with `half_pixel`. Inputs: FP32 images; boxes [regions, 4] as left, top, "
               "right, bottom; the index of each box's image.",
    ULNA_INPUTS(3, 3),
    .is_spatial = true,
    ULNA_DEFAULTS(ulna_roi_align_params, .rows = 1, .columns = 1, .scale = 1, .half_pixel = true),
    ULNA_PARAMS(ULNA_FIELD(ulna_roi_align_params, rows), ULNA_FIELD(ulna_roi_align_params, columns),
                ULNA_FIELD(ulna_roi_align_params, samples), ULNA_FIELD(ulna_roi_align_params, scale),
                ULNA_FIELD(ulna_roi_align_params, half_pixel)),
    .infer = infer_roi_align,
};
