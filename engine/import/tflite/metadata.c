/* TFLite Support metadata: a FlatBuffer within the model, and a zip archive appended to the file. */
#include "engine/import/tflite/metadata.h"

#include <math.h>
#include <string.h>

/* Fields and values of the metadata's own schema. */
enum { ROOT_SUBGRAPHS = 3 };
enum { PORTS_INPUTS = 2, PORTS_OUTPUTS };
enum { PORT_STEPS = 4, PORT_FILES = 6 };
enum { STEP_TYPE, STEP_OPTIONS, TYPE_NORMALIZATION = 1 };
enum { NORMALIZATION_MEAN, NORMALIZATION_STD };
enum { FILE_NAME, FILE_TYPE = 2, FILE_LOCALE, TYPE_AXIS_LABELS = 2, TYPE_VALUE_LABELS };

static flat_table entry_of(flat_table table, int field, size_t index)
{
    const flat_vector list = flat_words(table, field);
    return index < list.count ? flat_table_at(list, index) : (flat_table){0};
}

static flat_vector find_metadata(tflite_model *model)
{
    const flat_vector entries = flat_words(flat_root(&model->file), MODEL_METADATA);
    for (size_t i = 0; i < entries.count; i++) {
        const flat_table entry = flat_table_at(entries, i);
        if (strcmp(flat_text(entry, ENTRY_NAME), "TFLITE_METADATA") == 0)
            return tflite_buffer_bytes(model, (uint32_t)flat_int(entry, ENTRY_INDEX, 0));
    }
    return (flat_vector){0};
}

/* Figures for another number of channels are not a picture's, and are left alone. */
static ulna_status read_normalization(flat_table options, ulna_metadata *metadata, ulna_error *err)
{
    const flat_vector mean = flat_words(options, NORMALIZATION_MEAN),
                      std = flat_words(options, NORMALIZATION_STD);
    if ((mean.count != 1 && mean.count != 3) || (std.count != 1 && std.count != 3))
        return ULNA_OK;
    for (size_t i = 0; i < 3; i++) {
        metadata->mean[i] = flat_float_at(mean, i % mean.count);
        metadata->std[i] = flat_float_at(std, i % std.count);
        if (!isfinite(metadata->mean[i]) || !isnormal(metadata->std[i]))
            return ulna_fail(err, ULNA_INVALID,
                             "the metadata normalizes by a mean of %g and a deviation of %g",
                             (double)metadata->mean[i], (double)metadata->std[i]);
    }
    metadata->has_normalization = true;
    return ULNA_OK;
}

/* A file without a locale often holds ids rather than words, so English comes before it. */
static int preference(flat_table file)
{
    const uint8_t type = flat_byte(file, FILE_TYPE, 0);
    const char *locale = flat_text(file, FILE_LOCALE);
    if (type != TYPE_AXIS_LABELS && type != TYPE_VALUE_LABELS)
        return 0;
    return strcspn(locale, "-_") == 2 && strncmp(locale, "en", 2) == 0 ? 3 : !*locale ? 2 : 1;
}

/* Of the first output that has labels, or NULL. */
static const char *labels_file(flat_vector outputs)
{
    const char *name = NULL;
    int best = 0;
    for (size_t i = 0; i < outputs.count && !name; i++) {
        const flat_vector files = flat_words(flat_table_at(outputs, i), PORT_FILES);
        for (size_t j = 0; j < files.count; j++) {
            const flat_table file = flat_table_at(files, j);
            const int rating = preference(file);
            if (rating > best) {
                best = rating;
                name = flat_text(file, FILE_NAME);
            }
        }
    }
    return name;
}

ulna_status tflite_read_metadata(tflite_model *model, size_t subgraph, ulna_graph *graph,
                                 ulna_metadata *metadata)
{
    const flat_vector bytes = find_metadata(model);
    if (bytes.count == 0)
        return ULNA_OK;
    flat_buffer buffer = flat_open(bytes.items, bytes.count);
    const flat_table ports = entry_of(flat_root(&buffer), ROOT_SUBGRAPHS, subgraph);
    const flat_vector steps = flat_words(entry_of(ports, PORTS_INPUTS, 0), PORT_STEPS);
    for (size_t i = 0; i < steps.count; i++) {
        const flat_table step = flat_table_at(steps, i);
        if (flat_byte(step, STEP_TYPE, 0) == TYPE_NORMALIZATION)
            ULNA_TRY(read_normalization(flat_child(step, STEP_OPTIONS), metadata, model->err));
    }
    const char *name = labels_file(flat_words(ports, PORTS_OUTPUTS));
    if (buffer.damaged)
        return ulna_fail(model->err, ULNA_INVALID, "the model's metadata is damaged");
    return name ? tflite_read_appended_text(model, name, graph, &metadata->labels) : ULNA_OK;
}
