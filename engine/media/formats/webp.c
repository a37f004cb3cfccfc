/* libwebp decodes. The chunks are walked here, for the orientation and for what a lossless stream costs. */
#include <errno.h>
#include <string.h>
#include <webp/decode.h>

#include "engine/base/memory.h"
#include "engine/base/text.h"
#include "engine/base/util.h"
#include "engine/media/formats/webp_groups.h"
#include "engine/media/picture_format.h"
#include "engine/media/picture_samples.h"

enum { CHUNK_HEADER_SIZE = 8, FILE_HEADER_SIZE = 12, LOSSLESS_HEADER_SIZE = 5 };

/* What libwebp allocates. */
enum {
    FIXED_BYTES = 128 << 10,
    BYTES_PER_COLUMN = 256,
    BYTES_PER_LOSSLESS_PIXEL = 6, /* the pixel as ARGB, its transforms, and a plane of alpha */
    BYTES_PER_GROUP = 21 << 10,   /* the tables of a group of prefix codes */
};

/* Groups of prefix codes. libwebp's encoder writes at most 2,600, and usually a few dozen. */
enum { USUAL_GROUPS = 64, MAX_GROUPS = 4096, SMALL_PICTURE_GROUPS = 256, PIXELS_PER_GROUP = 512 };

typedef struct {
    ulna_bytes image, alpha, exif;
    bool is_lossless;
} chunks;

static bool is_webp(ulna_bytes file)
{
    return file.size >= FILE_HEADER_SIZE && ulna_bytes_start_with(file, "RIFF") &&
           memcmp(file.at + CHUNK_HEADER_SIZE, "WEBP", 4) == 0;
}

static ulna_status damaged(ulna_error *err)
{
    return ulna_fail(err, ULNA_INVALID, "it is damaged");
}

static ulna_status find_chunks(ulna_bytes file, chunks *found, ulna_error *err)
{
    *found = (chunks){0};
    const size_t length = ulna_little_endian(file.at + 4, 4);
    if (length > file.size - CHUNK_HEADER_SIZE)
        return ulna_fail(err, ULNA_INVALID, "it is cut short");
    const size_t end = CHUNK_HEADER_SIZE + length;
    for (size_t offset = FILE_HEADER_SIZE; offset + CHUNK_HEADER_SIZE <= end;) {
        const ulna_bytes type = {file.at + offset, 4};
        const ulna_bytes data = {type.at + CHUNK_HEADER_SIZE, ulna_little_endian(type.at + 4, 4)};
        const bool is_lossless = ulna_bytes_start_with(type, "VP8L");
        const bool is_image = is_lossless || ulna_bytes_start_with(type, "VP8 ");
        if (data.size > end - offset - CHUNK_HEADER_SIZE ||
            (offset == FILE_HEADER_SIZE && !is_image && !ulna_bytes_start_with(type, "VP8X")))
            return damaged(err);
        if (is_image && !found->image.at) {
            found->image = data;
            found->is_lossless = is_lossless;
        } else if (ulna_bytes_start_with(type, "ALPH") && !found->image.at) {
            found->alpha = data;
        } else if (ulna_bytes_start_with(type, "EXIF") && !found->exif.at) {
            found->exif = data;
        }
        offset += CHUNK_HEADER_SIZE + ulna_round_up(data.size, 2);
    }
    return ULNA_OK;
}

/* The picture's, or that of a lossy picture's alpha, past its header. Empty if there is none. */
static ulna_bytes lossless_stream(const chunks *found)
{
    const ulna_bytes chunk = found->is_lossless ? found->image : found->alpha;
    const size_t header = found->is_lossless ? LOSSLESS_HEADER_SIZE : 1;
    if (chunk.size < header || (!found->is_lossless && (chunk.at[0] & 3) == 0))
        return (ulna_bytes){0};
    return (ulna_bytes){chunk.at + header, chunk.size - header};
}

static ulna_status open_webp(ulna_picture *picture, ulna_error *err)
{
    chunks found;
    WebPBitstreamFeatures features;
    ULNA_TRY(find_chunks(picture->file, &found, err));
    if (WebPGetFeatures(picture->file.at, picture->file.size, &features) != VP8_STATUS_OK)
        return damaged(err);
    if (features.has_animation)
        return ulna_fail(err, ULNA_UNSUPPORTED, "it is an animation, expected a still picture");
    if (!found.image.at)
        return damaged(err);
    picture->width = (uint32_t)features.width;
    picture->height = (uint32_t)features.height;
    picture->components = features.has_alpha ? 4 : 3;
    picture->working_bytes = FIXED_BYTES + (uint64_t)picture->width * BYTES_PER_COLUMN;
    if (found.is_lossless || found.alpha.at)
        picture->working_bytes += (uint64_t)picture->width * picture->height * BYTES_PER_LOSSLESS_PIXEL +
                                  (uint64_t)USUAL_GROUPS * BYTES_PER_GROUP;
    return found.exif.size ? ulna_exif_orientation(found.exif, &picture->orientation, err) : ULNA_OK;
}

/* Beyond working_bytes, which has room for the usual number: counting them is too slow for opening. */
static ulna_status bytes_for_more_groups(const ulna_picture *picture, size_t *bytes, ulna_error *err)
{
    chunks found;
    ULNA_TRY(find_chunks(picture->file, &found, err));
    const ulna_bytes stream = lossless_stream(&found);
    const size_t groups = stream.at ? ulna_webp_count_groups(stream, picture->width, picture->height) : 1;
    const size_t pixels = (size_t)picture->width * picture->height;
    const size_t limit = ULNA_MIN(SMALL_PICTURE_GROUPS + pixels / PIXELS_PER_GROUP, MAX_GROUPS);
    if (!groups)
        return damaged(err);
    if (groups > limit)
        return ulna_fail(err, ULNA_INVALID,
                         "it has %zu groups of prefix codes, past the limit of %zu for its size", groups,
                         limit);
    *bytes = (groups - ULNA_MIN(groups, USUAL_GROUPS)) * BYTES_PER_GROUP;
    return ULNA_OK;
}

static ulna_status read_pixels(ulna_bytes file, const ulna_pixels *pixels, ulna_error *err)
{
    const size_t stride = pixels->width * pixels->channels;
    errno = 0;
    if ((pixels->channels == 4 ? WebPDecodeRGBAInto : WebPDecodeRGBInto)(
            file.at, file.size, pixels->data, stride * pixels->height, (int)stride))
        return ULNA_OK;
    /* libwebp's own status calls some failed allocations damage. */
    return errno == ENOMEM ? ulna_no_memory(err) : damaged(err);
}

static ulna_status decode_webp(const ulna_picture *picture, ulna_picture_need need, ulna_pixels *pixels,
                               ulna_error *err)
{
    size_t more;
    ULNA_TRY(bytes_for_more_groups(picture, &more, err));
    if (!ulna_memory_reserve(more))
        return ulna_no_memory(err);
    const ulna_status status = read_pixels(picture->file, pixels, err);
    ulna_memory_unreserve(more);
    if (status == ULNA_OK)
        ulna_pixels_blend(pixels, need.background);
    return status;
}

const ulna_picture_format ulna_webp_format = {
    .name = "WebP", .recognizes = is_webp, .min_size = 26, .open = open_webp, .decode = decode_webp};
