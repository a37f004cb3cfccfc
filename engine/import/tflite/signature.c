/* Signatures: named entry points, each with a subgraph and names for its inputs and outputs. */
#include "engine/import/tflite/metadata.h"

#include <stdio.h>
#include <string.h>

static const char default_name[] = "serving_default";

typedef struct {
    char text[512];
} name_list;

static name_list list_names(flat_vector signatures)
{
    enum { MOST_LISTED = 7 };
    name_list list = {"none"};
    size_t length = 0;
    for (size_t i = 0; i < signatures.count && i < MOST_LISTED; i++)
        length += (size_t)snprintf(list.text + length, sizeof list.text - length, "%s'%.64s'", i ? ", " : "",
                                   flat_text(flat_table_at(signatures, i), SIGNATURE_NAME));
    if (signatures.count > MOST_LISTED)
        snprintf(list.text + length, sizeof list.text - length, " and %zu more",
                 signatures.count - MOST_LISTED);
    return list;
}

ulna_status tflite_choose_signature(tflite_model *model, const char *wanted, flat_table *signature)
{
    const flat_vector signatures = flat_words(flat_root(&model->file), MODEL_SIGNATURES);
    if (!wanted && signatures.count <= 1) {
        *signature = signatures.count ? flat_table_at(signatures, 0) : (flat_table){0};
        return ULNA_OK;
    }
    for (size_t i = 0; i < signatures.count; i++) {
        *signature = flat_table_at(signatures, i);
        if (strcmp(flat_text(*signature, SIGNATURE_NAME), wanted ? wanted : default_name) == 0)
            return ULNA_OK;
    }
    if (wanted)
        return ulna_fail(model->err, ULNA_INVALID, "it has no signature '%.64s'; it has %s", wanted,
                         list_names(signatures).text);
    return ulna_fail(model->err, ULNA_INVALID,
                     "it has several signatures but no '%s': set `signature` to one of %s", default_name,
                     list_names(signatures).text);
}
