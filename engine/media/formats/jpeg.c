/* A JPEG's headers are walked here, as libjpeg tells nothing of EXIF or of a progressive file's cost. */
#include <string.h>

#include "engine/base/text.h"
#include "engine/base/util.h"
#include "engine/media/formats/jpeg_decode.h"
#include "engine/media/picture_format.h"

enum { BASELINE = 0xc0, PROGRESSIVE = 0xc2, START_OF_SCAN = 0xda, APP1 = 0xe1 };

static bool is_jpeg(ulna_bytes file)
{
    return ulna_bytes_start_with(file, "\xff\xd8\xff");
}

static unsigned big_endian(const uint8_t *at)
{
    return (unsigned)at[0] << 8 | at[1];
}

static bool is_frame(unsigned marker)
{
    return (marker & 0xf0) == BASELINE && marker != 0xc4 && marker != 0xc8 && marker != 0xcc;
}

/* Passes over padding and the markers that have no content. False at the end of the file. */
static bool next_segment(ulna_bytes file, size_t *offset, unsigned *marker, ulna_bytes *content)
{
    for (; *offset + 4 <= file.size; ++*offset) {
        const uint8_t *at = file.at + *offset;
        *marker = at[1];
        if (at[0] != 0xff || *marker <= 1 || *marker == 0xff || (*marker >= 0xd0 && *marker <= 0xd9))
            continue;
        const size_t length = ULNA_MAX(big_endian(at + 2), 2);
        *content = (ulna_bytes){at + 4, length - 2};
        *offset += 2 + length;
        return *offset <= file.size;
    }
    return false;
}

static ulna_status read_frame(ulna_bytes frame, ulna_picture *picture, double *samples_per_pixel,
                              ulna_error *err)
{
    if (picture->components || frame.size < 6 || frame.size < 6 + 3 * (size_t)frame.at[5])
        return ulna_fail(err, ULNA_INVALID, "its frame header is damaged");
    picture->height = big_endian(frame.at + 1);
    picture->width = big_endian(frame.at + 3);
    picture->components = frame.at[5];
    if (frame.at[0] != 8 || !picture->width || !picture->height || !picture->components)
        return ulna_fail(err, ULNA_UNSUPPORTED, "it is %u x %u at %d bits, expected some pixels at 8 bits",
                         (unsigned)picture->width, (unsigned)picture->height, frame.at[0]);
    int samples = 0, densest = 1;
    for (int i = 0; i < picture->components; i++) {
        const int factors = frame.at[7 + 3 * i], density = (factors >> 4) * (factors & 15);
        samples += density;
        densest = ULNA_MAX(densest, density);
    }
    *samples_per_pixel = (double)samples / densest;
    return ULNA_OK;
}

static ulna_status open_jpeg(ulna_picture *picture, ulna_error *err)
{
    static const char exif[] = "Exif\0";
    const ulna_bytes file = picture->file;
    bool is_progressive = false, has_exif = false;
    double samples_per_pixel = 0;
    size_t offset = 0;
    unsigned marker = 0;
    ulna_bytes content;
    while (marker != START_OF_SCAN) {
        if (!next_segment(file, &offset, &marker, &content))
            return ulna_fail(err, ULNA_INVALID, "it is cut short within its headers");
        if (is_frame(marker)) {
            is_progressive = (marker & 3) == (PROGRESSIVE & 3);
            ULNA_TRY(read_frame(content, picture, &samples_per_pixel, err));
        } else if (marker == APP1 && !has_exif && content.size > sizeof exif &&
                   memcmp(content.at, exif, sizeof exif) == 0) {
            has_exif = true;
            ULNA_TRY(ulna_exif_orientation(content, &picture->orientation, err));
        }
    }
    if (!picture->components || !content.size)
        return ulna_fail(err, ULNA_INVALID, "its headers are damaged");
    /* With several scans the decoder keeps all the coefficients, at any scale. */
    const bool has_scans = is_progressive || content.at[0] < picture->components;
    const double rows = has_scans ? picture->height + 64.0 : 64;
    picture->working_bytes = (uint64_t)(rows * (picture->width + 32) * samples_per_pixel * sizeof(int16_t));
    return ULNA_OK;
}

static size_t count_channels(const ulna_picture *picture, bool grey_will_do)
{
    return picture->components == 4 ? 4 : picture->components == 1 || grey_will_do ? 1 : 3;
}

/* CMYK files hold inverted inks, as Photoshop began. */
static void inks_to_rgb(ulna_pixels *pixels)
{
    uint8_t *data = pixels->data;
    for (size_t i = 0; i < pixels->width * pixels->height; i++) {
        const unsigned black = data[4 * i + 3];
        for (size_t channel = 0; channel < 3; channel++)
            data[3 * i + channel] = (uint8_t)((data[4 * i + channel] * black + 127) / 255);
    }
    pixels->channels = 3;
}

static ulna_status decode_jpeg(const ulna_picture *picture, ulna_picture_need need, ulna_pixels *pixels,
                               ulna_error *err)
{
    ULNA_TRY(ulna_jpeg_decode(picture->file, pixels, need.threads, err));
    if (pixels->channels == 4)
        inks_to_rgb(pixels);
    return ULNA_OK;
}

const ulna_picture_format ulna_jpeg_format = {.name = "JPEG",
                                              .recognizes = is_jpeg,
                                              .min_size = 64,
                                              .max_reduction = 8,
                                              .open = open_jpeg,
                                              .decode = decode_jpeg,
                                              .channels = count_channels};
