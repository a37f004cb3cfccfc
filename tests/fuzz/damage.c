#include "tests/fuzz/damage.h"

#include <string.h>

#include "engine/base/memory.h"
#include "engine/base/util.h"
#include "tests/fuzz/fuzz.h"

static size_t below(uint64_t *state, size_t end)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*state >> 33) % end;
}

/* Weights have the top bit set in about half their bytes, or are all zero. Offsets, counts and names seldom
 * have, but for the -1s. */
static bool looks_like_structure(ulna_bytes file, size_t at)
{
    const size_t first = at - ULNA_MIN(at, 32), end = ULNA_MIN(at + 32, file.size);
    size_t high = 0, zeros = 0;
    for (size_t i = first; i < end; i++) {
        high += file.at[i] >= 0x80 && file.at[i] != 0xff;
        zeros += file.at[i] == 0;
    }
    return high <= (end - first) / 6 && zeros < end - first;
}

/* A large model is nearly all weights, in which damage tests little. */
static size_t aim(ulna_bytes file, uint64_t *state)
{
    size_t at = below(state, file.size);
    for (int tries = below(state, 4) ? 2000 : 0; tries && !looks_like_structure(file, at); tries--)
        at = below(state, file.size);
    return at;
}

ulna_bytes fuzz_damaged_copy(ulna_bytes file, uint64_t seed)
{
    uint64_t state = seed * 0x9e3779b97f4a7c15U + file.size;
    const bool is_cut = seed % 5 == 4;
    const size_t size = is_cut ? aim(file, &state) : file.size;
    uint8_t *copy = ulna_malloc(ULNA_MAX(size, 1));
    if (!copy)
        fuzz_fail("out of memory");
    memcpy(copy, file.at, size);
    for (size_t changes = is_cut ? 0 : 1 + below(&state, 3); changes; changes--) {
        uint8_t *byte = &copy[aim(file, &state)];
        const int values[] = {*byte ^ 1 << below(&state, 8), *byte + 1, *byte - 1, 0, 0x7f, 0xff};
        const uint8_t value = (uint8_t)values[below(&state, ULNA_COUNT(values))];
        *byte = value == *byte ? value ^ 1 : value;
    }
    return (ulna_bytes){copy, size};
}
