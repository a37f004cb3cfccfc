/* Stray spaces and quotes around what people type. Both functions cut `text` in place. */
#ifndef ULNA_CONFIG_TRIM_H
#define ULNA_CONFIG_TRIM_H

#include <string.h>

static inline char *ulna_trim(char *text)
{
    static const char spaces[] = " \t\r\n";
    text += strspn(text, spaces);
    size_t length = strlen(text);
    while (length && strchr(spaces, text[length - 1]))
        length--;
    text[length] = 0;
    return text;
}

/* Trims, then takes off one pair of quotes that encloses the whole text. */
static inline char *ulna_unquote(char *text)
{
    text = ulna_trim(text);
    char *close = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    if (!close || close[1])
        return text;
    *close = 0;
    return text + 1;
}

#endif
