#include "tests/unit/support/test.h"

#include <string.h>

#include "engine/graph/element.h"

ulna_error test_error;
static uint64_t noise;

void test_expect_status(ulna_status got, ulna_status want, const char *words, const char *file, int line)
{
    if (got == want && (got == ULNA_OK || strstr(test_error.message, words)))
        return;
    print_error("status %d \"%s\", expected %d \"%s\"\n", got, got ? test_error.message : "", want, words);
    _fail(file, line);
}

void test_seed(uint64_t seed)
{
    noise = seed * 0x9e3779b97f4a7c15U;
}

static uint32_t next_noise(void)
{
    noise = noise * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(noise >> 32);
}

int32_t test_between(int32_t low, int32_t high)
{
    return (int32_t)(low + (int64_t)(next_noise() * (uint64_t)((int64_t)high - low + 1) >> 32));
}

float test_uniform(float low, float high)
{
    return low + (high - low) * (float)(next_noise() >> 8) * 0x1p-24F;
}

void test_fill(const ulna_tensor *tensor)
{
    const ulna_type_info *type = &ulna_types[tensor->type];
    const int32_t low = type->size > 2 ? -1000 : (int32_t)type->min,
                  high = type->size > 2 ? 1000 : (int32_t)type->max;
    for (size_t i = 0, count = ulna_tensor_count(tensor); i < count; i++) {
        if (type->is_float)
            ulna_set_number(tensor->type, tensor->data, i, test_uniform(-1, 1));
        else
            ulna_set_integer(tensor->type, tensor->data, i, test_between(low, high));
    }
}
