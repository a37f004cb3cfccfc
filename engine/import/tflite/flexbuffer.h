/* A checked reader of FlexBuffers, in which custom operators keep their options. What is damaged or of
 * another type reads as absent. */
#ifndef ULNA_IMPORT_TFLITE_FLEXBUFFER_H
#define ULNA_IMPORT_TFLITE_FLEXBUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const uint8_t *bytes;
    size_t size;
    uint64_t at;         /* of the value, or of the distance back to it */
    uint8_t width;       /* of what lies there */
    uint8_t type;        /* 0 when absent */
    uint8_t inner_width; /* of what that points to */
} flex_value;

flex_value flex_root(const uint8_t *bytes, size_t size);
flex_value flex_member(flex_value map, const char *key);
flex_value flex_item(flex_value vector, size_t index);

/* In the buffer. NULL past the map's last key, or for one that is damaged. */
const char *flex_key(flex_value map, size_t index);

/* Of an integer, a float or a bool. They saturate. */
int32_t flex_integer(flex_value value, int32_t absent);
float flex_float(flex_value value); /* 0 when absent */

bool flex_is_text(flex_value value, const char *text);

#endif
