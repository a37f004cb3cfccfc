/* A checked reader of FlatBuffers. Nothing in a buffer need be aligned.
 *
 * Damage is sticky, so that callers need not check each access: a read that would leave the buffer marks it
 * and gives what an absent field gives. An absent table has only absent fields, and an absent vector is
 * empty. Look at `damaged` before trusting the result. */
#ifndef ULNA_IMPORT_TFLITE_FLATBUFFER_H
#define ULNA_IMPORT_TFLITE_FLATBUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const uint8_t *bytes;
    size_t size;
    /* Many fields may point at one vector. Each vector or span that is handed out counts against this, so a
     * caller that does linear work on each does linear work on the whole. */
    uint64_t read_budget;
    bool damaged;
} flat_buffer;

typedef struct {
    flat_buffer *buffer; /* NULL when absent */
    uint64_t at;
} flat_table;

typedef struct {
    flat_buffer *buffer;
    const uint8_t *items;
    size_t count, item_size;
} flat_vector;

flat_buffer flat_open(const uint8_t *bytes, size_t size);
flat_table flat_root(flat_buffer *buffer);

/* Bytes by their place in the buffer. */
flat_vector flat_span(flat_buffer *buffer, uint64_t offset, uint64_t size);

/* Fields are numbered as the schema lists them; a union takes two numbers, the first for its type. */
uint8_t flat_byte(flat_table table, int field, uint8_t absent);
int32_t flat_int(flat_table table, int field, int32_t absent);
uint64_t flat_long(flat_table table, int field);
float flat_float(flat_table table, int field);
flat_table flat_child(flat_table table, int field);
flat_vector flat_list(flat_table table, int field, size_t item_size);
const char *flat_text(flat_table table, int field); /* in the buffer; "" when absent */

/* The number of the last field that the table has, or -1. */
int flat_last_field(flat_table table);

/* For a list of tables, or of 32-bit numbers. */
static inline flat_vector flat_words(flat_table table, int field)
{
    return flat_list(table, field, sizeof(uint32_t));
}

/* An index past the end is damage. Integers of 4 and 8 bytes are signed, smaller ones unsigned. */
int64_t flat_integer_at(flat_vector vector, size_t index);
float flat_float_at(flat_vector vector, size_t index);
flat_table flat_table_at(flat_vector vector, size_t index);

#endif
