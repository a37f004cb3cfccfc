/* The samples that pictures decode to. The files are the fuzzer's seeds. */
#include "engine/media/picture.h"

#include <math.h>

#include "engine/base/memory.h"
#include "tests/unit/support/test.h"

#define SEED(name) "tests/fuzz/seeds/picture/" name

static const ulna_picture_need deep = {.scale = 1, .keeps_16_bits = true, .background = {0, 128, 255}};
static const ulna_picture_need shallow = {.scale = 1};

/* The files named deep_* are 5 x 3, and these are their samples in order. */
static uint16_t stored_sample(size_t index)
{
    return (uint16_t)(index * 4099 + 129);
}

static ulna_pixels decode(const char *path, ulna_picture_need need, uint64_t *memory)
{
    ulna_buffer file = {0};
    ulna_picture picture;
    ulna_pixels pixels;
    assert_ok(ulna_buffer_read(&file, path, SIZE_MAX / 2, &test_error));
    assert_ok(ulna_picture_open(ulna_buffer_bytes(&file), 1 << 20, &picture, &test_error));
    assert_ok(ulna_picture_decode(&picture, need, &pixels, &test_error));
    *memory = ulna_picture_memory(&picture, need);
    ulna_free(file.bytes);
    return pixels;
}

TEST(sixteen_bits_are_kept_for_those_who_ask)
{
    static const struct {
        const char *path;
        size_t channels;
    } cases[] = {{SEED("deep_grey.png"), 1},
                 {SEED("deep_rgb.png"), 3},
                 {SEED("deep_grey.tif"), 1},
                 {SEED("deep_rgb_big_endian.tif"), 3},
                 {SEED("deep_rgb_planar_tiles.tif"), 3}};
    for (size_t i = 0; i < ULNA_COUNT(cases); i++) {
        uint64_t deep_memory, shallow_memory;
        const ulna_pixels whole = decode(cases[i].path, deep, &deep_memory);
        const ulna_pixels rounded = decode(cases[i].path, shallow, &shallow_memory);
        const size_t row = 5 * cases[i].channels;
        assert_true(whole.has_16_bits && !rounded.has_16_bits);
        assert_int_equal(whole.stride, 2 * row);
        assert_int_equal(rounded.stride, row);
        assert_int_equal(deep_memory - shallow_memory, 3 * row);
        for (size_t j = 0; j < 3 * row; j++)
            if (((uint16_t *)whole.data)[j] != stored_sample(j) ||
                rounded.data[j] != lround(stored_sample(j) / 257.0))
                fail_msg("%s: sample %zu is %d and %d", cases[i].path, j, ((uint16_t *)whole.data)[j],
                         rounded.data[j]);
        ulna_free(whole.data);
        ulna_free(rounded.data);
    }
}

TEST(sixteen_bits_are_blended_whole)
{
    static const char *const paths[] = {SEED("deep_rgba.png"), SEED("deep_rgba.tif")};
    for (size_t i = 0; i < ULNA_COUNT(paths); i++) {
        uint64_t memory;
        const ulna_pixels pixels = decode(paths[i], deep, &memory);
        assert_int_equal(pixels.stride, 5 * 3 * 2);
        for (size_t pixel = 0; pixel < 15; pixel++)
            for (size_t channel = 0; channel < 3; channel++) {
                const double alpha = stored_sample(4 * pixel + 3) / 65535.0;
                const double want =
                    stored_sample(4 * pixel + channel) * alpha + deep.background[channel] * 257 * (1 - alpha);
                assert_int_equal(((uint16_t *)pixels.data)[3 * pixel + channel], lround(want));
            }
        ulna_free(pixels.data);
    }
}

TEST(grey_files_of_8_bits_have_one_channel_of_8_bits)
{
    static const char *const paths[] = {SEED("grey.png"), SEED("fax.tif"), SEED("grey.bmp")};
    for (size_t i = 0; i < ULNA_COUNT(paths); i++) {
        uint64_t memory;
        const ulna_pixels pixels = decode(paths[i], deep, &memory);
        assert_int_equal(pixels.channels, 1);
        assert_false(pixels.has_16_bits);
        ulna_free(pixels.data);
    }
}

TEST(wrapped_16_bit_pixels_are_borrowed_or_rounded)
{
    uint16_t rows[2][3] = {{128, 129, 7}, {65535, 25700, 7}};
    ulna_pixels given = {(uint8_t *)rows, .stride = sizeof rows[0], .width = 2, .height = 2,
                         .channels = 1,   .has_16_bits = true};
    ulna_picture picture;
    ulna_pixels pixels;
    assert_ok(ulna_picture_wrap(&given, &picture, &test_error));
    assert_ok(ulna_picture_decode(&picture, deep, &pixels, &test_error));
    assert_true(pixels.has_16_bits && pixels.is_borrowed && pixels.data == given.data);
    assert_int_equal(pixels.stride, given.stride);
    assert_int_equal(ulna_picture_memory(&picture, deep), 0);

    assert_ok(ulna_picture_decode(&picture, shallow, &pixels, &test_error));
    assert_false(pixels.has_16_bits || pixels.is_borrowed);
    assert_memory_equal(pixels.data, ((uint8_t[]){0, 1, 255, 100}), 4);
    assert_int_equal(ulna_picture_memory(&picture, shallow), 4);
    ulna_free(pixels.data);

    given.stride = 2;
    assert_fails(ulna_picture_wrap(&given, &picture, &test_error), ULNA_INVALID, "rows of 2 bytes");
    given.stride = 5;
    assert_fails(ulna_picture_wrap(&given, &picture, &test_error), ULNA_INVALID, "even addresses");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sixteen_bits_are_kept_for_those_who_ask),
        cmocka_unit_test(sixteen_bits_are_blended_whole),
        cmocka_unit_test(grey_files_of_8_bits_have_one_channel_of_8_bits),
        cmocka_unit_test(wrapped_16_bit_pixels_are_borrowed_or_rounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
