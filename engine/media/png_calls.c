#include "engine/media/png_calls.h"

#include <stdbool.h>

#include "engine/base/memory.h"

typedef struct {
    ulna_status status;
    ulna_error *err;
    bool lacked_memory; /* libpng tells that only in its messages, and sometimes goes on without */
} outcome;

static void *allocate(png_structp png, png_alloc_size_t size)
{
    outcome *result = png_get_mem_ptr(png);
    void *block = ulna_malloc(size);
    result->lacked_memory |= !block;
    return block;
}

static void release(png_structp png, void *block)
{
    (void)png;
    ulna_free(block);
}

static void on_error(png_structp png, const char *message)
{
    outcome *result = png_get_error_ptr(png);
    result->status = ulna_fail(result->err, ULNA_INVALID, "%s", message);
    png_longjmp(png, 1);
}

static void ignore_warning(png_structp png, const char *message)
{
    (void)png, (void)message;
}

static void try_calls(png_structp png, png_infop info, ulna_png_calls *calls, void *context)
{
    if (setjmp(png_jmpbuf(png)) != 0)
        return;
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    calls(png, info, context);
}

ulna_status ulna_png_run(ulna_png_direction direction, ulna_png_calls *calls, void *context, ulna_error *err)
{
    outcome result = {.status = ULNA_OK, .err = err};
    png_structp png = (direction == ULNA_PNG_READ ? png_create_read_struct_2 : png_create_write_struct_2)(
        PNG_LIBPNG_VER_STRING, &result, on_error, ignore_warning, &result, allocate, release);
    png_infop info = png_create_info_struct(png);
    if (info)
        try_calls(png, info, calls, context);
    else
        result.lacked_memory = true;
    if (direction == ULNA_PNG_READ)
        png_destroy_read_struct(&png, &info, NULL);
    else
        png_destroy_write_struct(&png, &info);
    return result.lacked_memory ? ulna_no_memory(err) : result.status;
}
