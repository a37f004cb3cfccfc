/* Reads the protobuf wire format in place, a field at a time. Damage fails the import, after which every
 * message looks empty. An absent field reads as an empty message, empty text or the given default. */
#ifndef ULNA_IMPORT_PROTOBUF_PROTOBUF_H
#define ULNA_IMPORT_PROTOBUF_PROTOBUF_H

#include "engine/import/protobuf/reader.h"

enum { ULNA_PROTO_MAX_DEPTH = 100 };

typedef enum { ULNA_WIRE_VARINT, ULNA_WIRE_FIXED64, ULNA_WIRE_BYTES, ULNA_WIRE_FIXED32 = 5 } ulna_wire;

/* A field, which may be a message with fields of its own. It borrows the file's bytes. */
typedef struct {
    ulna_reader *reader;
    bool present;
    ulna_wire wire;
    int depth;
    uint64_t bits; /* of a number */
    const uint8_t *bytes;
    size_t size;
} ulna_proto;

ulna_proto ulna_proto_open(ulna_reader *reader, const uint8_t *bytes, size_t size);

/* Takes the next field of this number off the front of a message:
 * for (ulna_proto rest = graph, node; ulna_proto_next(&rest, GRAPH_NODE, &node);) */
bool ulna_proto_next(ulna_proto *rest, uint32_t number, ulna_proto *field);
size_t ulna_proto_count(ulna_proto message, uint32_t number);

/* These read the last field of the number, as protobuf prescribes. Text is in the reader's scratch memory.
 */
ulna_proto ulna_proto_get(ulna_proto message, uint32_t number);
int64_t ulna_proto_integer(ulna_proto message, uint32_t number, int64_t otherwise);
float ulna_proto_float(ulna_proto message, uint32_t number, float otherwise);
const char *ulna_proto_text(ulna_proto message, uint32_t number);

const char *ulna_proto_as_text(ulna_proto field);

/* Among the entries of this number, the last one whose field 1 is `key`. */
ulna_proto ulna_proto_find(ulna_proto message, uint32_t number, const char *key);

/* Walks a repeated number, packed or not. */
typedef struct {
    ulna_proto rest;
    uint32_t number;
    ulna_wire wire;
    ulna_proto packed; /* starts out zeroed */
} ulna_proto_list;

bool ulna_proto_list_next(ulna_proto_list *list, uint64_t *bits);
size_t ulna_proto_list_count(ulna_proto_list list);

#endif
