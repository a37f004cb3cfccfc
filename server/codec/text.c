#include "server/codec/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/graph/util.h"

size_t ulna_utf8_length(const char *text)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    const size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    const bool is_surrogate = code >= 0xd800 && code < 0xe000;
    return code < smallest[length] || code > 0x10ffff || is_surrogate ? 0 : length;
}

static size_t well_formed_length(const char *text)
{
    const char *at = text;
    for (size_t length = 1; *at && length; at += length)
        length = ulna_utf8_length(at);
    return (size_t)(at - text);
}

bool ulna_is_utf8(const char *text)
{
    return !text[well_formed_length(text)];
}

void ulna_utf8_repair(ulna_buffer *out, const char *text)
{
    for (;; text++) {
        const size_t length = well_formed_length(text);
        ulna_buffer_add(out, text, length);
        text += length;
        if (!*text)
            return;
        ulna_buffer_text(out, "\xef\xbf\xbd");
    }
}

void ulna_text_tame(char *text)
{
    while (*text) {
        const uint8_t first = (uint8_t)text[0];
        const size_t length = ulna_utf8_length(text);
        if (!length || first < ' ' || first == 0x7f || (first == 0xc2 && (uint8_t)text[1] < 0xa0))
            *text++ = '?';
        else
            text += length;
    }
}

bool ulna_text_to_count(const char *text, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, 10);
    return ulna_is_digit((uint8_t)*text) && !*end && !errno;
}

bool ulna_text_to_float(const char *text, float *value)
{
    char *end;
    *value = strtof(text, &end);
    return end != text && !*end && isfinite(*value);
}

static const char *past_spaces(const char *text)
{
    while (ulna_is_space((uint8_t)*text))
        text++;
    return text;
}

bool ulna_is_word(const char *text, const char *word)
{
    text = past_spaces(text), word = past_spaces(word);
    while (*text && tolower((uint8_t)*text) == tolower((uint8_t)*word))
        text++, word++;
    return !*past_spaces(text) && !*past_spaces(word);
}

bool ulna_text_to_bool(const char *text, bool *value)
{
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < ULNA_COUNT(words); i++) {
        if (ulna_is_word(text, words[i])) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

bool ulna_bytes_start_with(ulna_bytes bytes, const char *prefix)
{
    const size_t length = strlen(prefix);
    return bytes.size >= length && memcmp(bytes.at, prefix, length) == 0;
}

ulna_excerpt ulna_bytes_excerpt(ulna_bytes bytes)
{
    static const char more[] = "...";
    ulna_excerpt excerpt = {{0}};
    const size_t length = ULNA_MIN(bytes.size, sizeof excerpt.text - sizeof more);
    for (size_t i = 0; i < length; i++)
        excerpt.text[i] = (char)(ulna_is_space(bytes.at[i]) ? ' ' : bytes.at[i] ? bytes.at[i] : '?');
    if (length < bytes.size)
        memcpy(excerpt.text + length, more, sizeof more);
    ulna_text_tame(excerpt.text);
    return excerpt;
}

ulna_bytes ulna_bytes_trim(ulna_bytes bytes)
{
    if (!bytes.size)
        return bytes;
    size_t first = ulna_bytes_start_with(bytes, "\xef\xbb\xbf") ? 3 : 0, end = bytes.size;
    while (first < end && ulna_is_space(bytes.at[first]))
        first++;
    while (first < end && ulna_is_space(bytes.at[end - 1]))
        end--;
    return (ulna_bytes){bytes.at + first, end - first};
}
