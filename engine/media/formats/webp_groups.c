/* The groups are numbered by the pixels of the entropy image, which follows the images of the transforms
 * (RFC 9649, section 3). No pixel need be kept: copies and the colour cache only repeat earlier literals.
 * Damage matters only where it stops the count, as libwebp checks the stream afterwards. */
#include "engine/media/formats/webp_groups.h"

#include <string.h>

#include "engine/base/util.h"

enum { LITERALS = 256, LENGTH_CODES = 24, DISTANCE_CODES = 40, MAX_CACHE_BITS = 11, MAX_CODE_LENGTH = 15 };
enum { MAX_SYMBOLS = LITERALS + LENGTH_CODES + (1 << MAX_CACHE_BITS) };
enum { PREDICTOR, COLOUR_TRANSFORM, SUBTRACT_GREEN, COLOUR_INDEXING, TRANSFORM_KINDS };
enum { GREEN, RED, BLUE, ALPHA, DISTANCE, CODES_IN_GROUP };
enum { REPEAT_LENGTH = 16, FEW_ZEROS = 17, MANY_ZEROS = 18, LENGTH_SYMBOLS = 19 };

typedef struct {
    ulna_bytes stream;
    uint64_t position; /* in bits */
    bool has_failed;
} reader;

typedef struct {
    uint16_t count_of_length[MAX_CODE_LENGTH + 1];
    uint16_t symbols[MAX_SYMBOLS]; /* in the order of their codes */
    size_t size;
} prefix_code;

static size_t read_bits(reader *in, size_t count)
{
    in->has_failed |= (in->position + count + 7) / 8 > in->stream.size;
    size_t value = 0;
    for (size_t i = 0; i < count && !in->has_failed; i++, in->position++)
        value |= (size_t)(in->stream.at[in->position / 8] >> in->position % 8 & 1) << i;
    return value;
}

static void build_code(const uint8_t *lengths, size_t alphabet, prefix_code *code)
{
    memset(code->count_of_length, 0, sizeof code->count_of_length);
    code->size = 0;
    for (size_t length = 1; length <= MAX_CODE_LENGTH; length++)
        for (size_t symbol = 0; symbol < alphabet; symbol++)
            if (lengths[symbol] == length) {
                code->count_of_length[length]++;
                code->symbols[code->size++] = (uint16_t)symbol;
            }
}

static size_t read_symbol(reader *in, const prefix_code *code)
{
    if (code->size == 1) /* a code's only symbol takes no bits */
        return code->symbols[0];
    size_t rank = 0, shorter = 0; /* among the codes of this length; how many codes are shorter */
    for (size_t length = 1; length <= MAX_CODE_LENGTH; length++) {
        rank = 2 * rank + read_bits(in, 1);
        if (rank < code->count_of_length[length])
            return code->symbols[shorter + rank];
        rank -= code->count_of_length[length];
        shorter += code->count_of_length[length];
    }
    in->has_failed = true;
    return 0;
}

static void read_code_lengths(reader *in, size_t alphabet, uint8_t *lengths)
{
    static const uint8_t order[LENGTH_SYMBOLS] = {17, 18, 0, 1,  2,  3,  4,  5,  16, 6,
                                                  7,  8,  9, 10, 11, 12, 13, 14, 15};
    uint8_t lengths_of_lengths[LENGTH_SYMBOLS] = {0};
    const size_t given = 4 + read_bits(in, 4);
    for (size_t i = 0; i < given; i++)
        lengths_of_lengths[order[i]] = (uint8_t)read_bits(in, 3);
    prefix_code code;
    build_code(lengths_of_lengths, LENGTH_SYMBOLS, &code);

    const size_t tokens = read_bits(in, 1) ? 2 + read_bits(in, 2 + 2 * read_bits(in, 3)) : alphabet;
    size_t symbol = 0, previous = 8;
    for (size_t i = 0; i < tokens && symbol < alphabet; i++) {
        const size_t token = read_symbol(in, &code);
        const size_t length = token < REPEAT_LENGTH ? token : token == REPEAT_LENGTH ? previous : 0;
        const size_t repeats = token == REPEAT_LENGTH ? 3 + read_bits(in, 2)
                               : token == FEW_ZEROS   ? 3 + read_bits(in, 3)
                               : token == MANY_ZEROS  ? 11 + read_bits(in, 7)
                                                      : 1;
        memset(lengths + symbol, (int)length, ULNA_MIN(repeats, alphabet - symbol));
        symbol += repeats;
        previous = length ? length : previous;
    }
}

static void read_code(reader *in, size_t alphabet, prefix_code *code)
{
    uint8_t lengths[MAX_SYMBOLS] = {0};
    const bool is_simple = read_bits(in, 1);
    if (is_simple) {
        const bool has_second = read_bits(in, 1);
        lengths[read_bits(in, read_bits(in, 1) ? 8 : 1)] = 1;
        if (has_second)
            lengths[read_bits(in, 8)] = 1;
    } else {
        read_code_lengths(in, alphabet, lengths);
    }
    build_code(lengths, alphabet, code);
}

static size_t read_cache_size(reader *in)
{
    const size_t bits = read_bits(in, 1) ? read_bits(in, 4) : 0;
    in->has_failed |= bits > MAX_CACHE_BITS;
    return bits && !in->has_failed ? (size_t)1 << bits : 0;
}

static size_t read_length_or_distance(reader *in, size_t symbol)
{
    if (symbol < 4)
        return symbol + 1;
    const size_t extra_bits = (symbol - 2) / 2;
    return ((2 + symbol % 2) << extra_bits) + read_bits(in, extra_bits) + 1;
}

/* Reads past an image that is not the picture itself, and gives its greatest value of red and green. */
static size_t skip_image(reader *in, size_t pixels)
{
    const size_t alphabets[CODES_IN_GROUP] = {LITERALS + LENGTH_CODES + read_cache_size(in), LITERALS,
                                              LITERALS, LITERALS, DISTANCE_CODES};
    prefix_code codes[CODES_IN_GROUP];
    for (size_t i = 0; i < CODES_IN_GROUP; i++)
        read_code(in, alphabets[i], &codes[i]);
    size_t greatest = 0;
    for (size_t done = 0; done < pixels && !in->has_failed; done++) {
        const size_t green = read_symbol(in, &codes[GREEN]);
        if (green < LITERALS) {
            const size_t value = read_symbol(in, &codes[RED]) << 8 | green;
            greatest = ULNA_MAX(greatest, value);
            read_symbol(in, &codes[BLUE]);
            read_symbol(in, &codes[ALPHA]);
        } else if (green < LITERALS + LENGTH_CODES) {
            done += read_length_or_distance(in, green - LITERALS) - 1;
            read_length_or_distance(in, read_symbol(in, &codes[DISTANCE]));
        }
    }
    return greatest;
}

/* The same, for an image with a pixel for each square block of the picture. */
static size_t skip_image_of_blocks(reader *in, size_t width, size_t height)
{
    const size_t side = (size_t)4 << read_bits(in, 3);
    return skip_image(in, ulna_divide_up(width, side) * ulna_divide_up(height, side));
}

size_t ulna_webp_count_groups(ulna_bytes stream, size_t width, size_t height)
{
    reader in = {stream};
    for (size_t transforms = 0; read_bits(&in, 1); transforms++) {
        if (transforms == TRANSFORM_KINDS)
            return 0;
        const size_t kind = read_bits(&in, 2);
        if (kind == PREDICTOR || kind == COLOUR_TRANSFORM) {
            skip_image_of_blocks(&in, width, height);
        } else if (kind == COLOUR_INDEXING) {
            const size_t colours = read_bits(&in, 8) + 1;
            skip_image(&in, colours);
            width = ulna_divide_up(width, colours <= 2 ? 8 : colours <= 4 ? 4 : colours <= 16 ? 2 : 1);
        }
    }
    read_cache_size(&in);
    const size_t groups = read_bits(&in, 1) ? skip_image_of_blocks(&in, width, height) + 1 : 1;
    return in.has_failed ? 0 : groups;
}
