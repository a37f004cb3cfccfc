#include "engine/layers/window.h"

#include <inttypes.h>

const char *const ulna_padding_words[] = {"explicit", "same", "same_lower", NULL};

static ulna_status expect_span(const char *what, int64_t value, int min, ulna_error *err)
{
    ULNA_REQUIRE(value >= min && value <= ULNA_MAX_WINDOW_SPAN, err, "%s is %" PRId64 ", expected %d to %d",
                 what, value, min, ULNA_MAX_WINDOW_SPAN);
    return ULNA_OK;
}

ulna_status ulna_window_begin(const ulna_window *window, int axis, int64_t input, int64_t size,
                              ulna_window_axis *out, ulna_error *err)
{
    const int32_t *pad = window->pad + (ptrdiff_t)2 * axis;
    *out = (ulna_window_axis){.input = (int32_t)input,
                              .size = (int32_t)size,
                              .stride = window->stride[axis],
                              .dilation = window->dilation[axis],
                              .before = pad[0],
                              .after = pad[1]};
    ULNA_TRY(expect_span("a spatial length of the input", input, 1, err));
    ULNA_TRY(expect_span("a length of the window", size, 1, err));
    ULNA_TRY(expect_span("a stride", out->stride, 1, err));
    ULNA_TRY(expect_span("a dilation", out->dilation, 1, err));
    ULNA_TRY(expect_span("a pad", out->before, 0, err));
    ULNA_TRY(expect_span("a pad", out->after, 0, err));
    ULNA_REQUIRE(window->padding == ULNA_PADDING_EXPLICIT || (!out->before && !out->after), err,
                 "it has both pads and '%s' padding, expected one of them",
                 ulna_padding_words[window->padding]);
    return expect_span("the dilated window's length", (size - 1) * out->dilation + 1, 1, err);
}

void ulna_window_pad_same(ulna_window_axis *axis, ulna_padding padding, int32_t total)
{
    total = ULNA_MAX(total, 0);
    axis->before = padding == ULNA_PADDING_SAME_LOWER ? (total + 1) / 2 : total / 2;
    axis->after = total - axis->before;
}

ulna_status ulna_window_slide(const ulna_window *window, int axis, int64_t input, int64_t size, bool ceiling,
                              ulna_window_axis *out, ulna_error *err)
{
    ULNA_TRY(ulna_window_begin(window, axis, input, size, out, err));
    const int32_t reach = ulna_window_reach(out);
    if (window->padding != ULNA_PADDING_EXPLICIT) {
        out->output = (out->input - 1) / out->stride + 1;
        ulna_window_pad_same(out, window->padding, (out->output - 1) * out->stride + reach - out->input);
        return ULNA_OK;
    }
    const int32_t padded = out->before + out->input + out->after;
    const int32_t room = padded - reach + (ceiling ? out->stride - 1 : 0);
    ULNA_REQUIRE(room >= 0, err, "the window spans %d cells, but the padded input has only %d", reach,
                 padded);
    out->output = room / out->stride + 1;
    if (ceiling && (out->output - 1) * out->stride >= out->before + out->input)
        out->output--;
    return ULNA_OK;
}
