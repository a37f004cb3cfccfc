/* Hands each operator to the lowering in its row, or puts a placeholder in its place. */
#include "engine/import/tflite/subgraph.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "engine/import/tflite/operator.h"
#include "engine/layers/control.h"

const tflite_row *const tflite_families[] = {
    tflite_network_rows,  tflite_product_rows,   tflite_elementwise_rows, tflite_movement_rows,
    tflite_indexing_rows, tflite_scatter_rows,   tflite_recurrent_rows,   tflite_detection_rows,
    tflite_control_rows,  tflite_stablehlo_rows, tflite_audio_rows,       NULL,
};

static const tflite_row *find_row(const char *name, bool is_custom)
{
    for (size_t i = 0; tflite_families[i]; i++)
        for (const tflite_row *row = tflite_families[i]; row->name; row++)
            if (strcmp(row->name, name) == 0)
                return is_custom == row->is_custom ? row : NULL;
    return NULL;
}

/* Some custom operators show that the whole file was built for another runtime. */
static const char *advice_for_custom(const char *name)
{
    if (strcmp(name, "edgetpu-custom-op") == 0)
        return "this is an Edge TPU build: use the model that it was compiled from, whose name usually lacks "
               "_edgetpu";
    if (strcmp(name, "ethos-u") == 0)
        return "this is an Ethos-U build: use the model that Vela compiled it from";
    if (strncmp(name, "Flex", 4) == 0)
        return "this is a Flex build, which needs TensorFlow itself: convert the model again with "
               "TFLITE_BUILTINS alone, or export it to ONNX";
    return NULL;
}

/* Old files fill only a field of one byte. */
static int32_t builtin_of(flat_table code)
{
    return ULNA_MAX((int8_t)flat_byte(code, CODE_OLD_BUILTIN, 0), flat_int(code, CODE_BUILTIN, 0));
}

/* Takes the options that are of the row's type. Any others that say something are unknown. */
static ulna_status read_options(tflite_operator *op, int type_field, int first_type)
{
    const uint8_t type = flat_byte(op->table, type_field, 0);
    const flat_table options = type ? flat_child(op->table, type_field + 1) : (flat_table){0};
    const tflite_options_type known = tflite_options_type_of(first_type + type);
    const char *expected = op->row->options;
    const int last = flat_last_field(options);
    if (expected && known.name && strcmp(known.name, expected) == 0)
        op->options = options;
    else if (expected && last >= 0)
        return tflite_unsupported(op, "with options of type %d, which are another operator's", type);
    return last < known.known_fields ? ULNA_OK : tflite_unsupported(op, "with unknown option %d", last);
}

/* Sets the operator's row if there is one, and *kind to its name in the file. */
static ulna_status identify(tflite_operator *op, const char **kind)
{
    tflite_model *model = op->scope->model;
    const uint32_t index = (uint32_t)flat_int(op->table, OPERATOR_CODE, 0);
    if (index >= model->codes.count)
        return ulna_fail(op->err, ULNA_INVALID, "there is no operator code %u", index);
    const flat_table code = flat_table_at(model->codes, index);
    const int32_t builtin = builtin_of(code);
    const char *name =
        builtin == BUILTIN_CUSTOM ? flat_text(code, CODE_CUSTOM) : tflite_builtin_name(builtin);
    if (!name)
        name = ulna_region_print(&model->scratch, "builtin operator %d", builtin);
    if (!name)
        return ulna_no_memory(op->err);
    *kind = name;
    op->row = find_row(name, builtin == BUILTIN_CUSTOM);
    if (!op->row) {
        op->unsupported = builtin == BUILTIN_CUSTOM ? advice_for_custom(name) : NULL;
        return ULNA_OK;
    }
    const int32_t version = flat_int(code, CODE_VERSION, 1), newest = tflite_newest_version(name);
    if (version > newest)
        return tflite_unsupported(op, "version %d; Ulna knows up to %d", version, newest);
    ULNA_TRY(read_options(op, OPERATOR_OPTIONS_TYPE, 0));
    return read_options(op, OPERATOR_LATER_OPTIONS_TYPE, TFLITE_LATER_OPTIONS);
}

static ulna_status gather_operands(tflite_operator *op)
{
    tflite_scope *scope = op->scope;
    ulna_region *scratch = &scope->model->scratch;
    const flat_vector inputs = flat_words(op->table, OPERATOR_INPUTS),
                      outputs = flat_words(op->table, OPERATOR_OUTPUTS);
    ULNA_TRY(tflite_count_parts(scope->model, 1 + inputs.count + outputs.count));
    const bool has_most = op->row && op->row->inputs[1] != ULNA_ANY_COUNT;
    const size_t places = ULNA_MAX(inputs.count, has_most ? op->row->inputs[1] : 0);
    op->in = ulna_region_new(scratch, ulna_tensor *, places + outputs.count);
    op->file_in = ulna_region_new(scratch, tflite_tensor *, places + outputs.count);
    if (!op->in || !op->file_in)
        return ulna_no_memory(op->err);
    op->out = op->in + places;
    op->file_out = op->file_in + places;
    for (size_t i = 0; i < inputs.count; i++) {
        if (flat_integer_at(inputs, i) == -1)
            continue;
        ULNA_TRY(tflite_listed_tensor(scope, inputs, i, &op->file_in[i]));
        ULNA_TRY(tflite_read_tensor(scope, op->file_in[i], &op->in[i]));
        op->input_count = i + 1;
    }
    for (; op->output_count < outputs.count; op->output_count++) {
        ULNA_TRY(tflite_listed_tensor(scope, outputs, op->output_count, &op->file_out[op->output_count]));
        op->out[op->output_count] = tflite_new_value(scope, op->file_out[op->output_count]);
    }
    op->name = op->output_count ? op->file_out[0]->described.name : "";
    return ulna_graph_status(op->graph, op->err);
}

static ulna_status check_operands(const tflite_operator *op)
{
    const size_t least = op->row->inputs[0], most = op->row->inputs[1];
    if (op->input_count > most)
        return ulna_fail(op->err, ULNA_INVALID, "it has %zu inputs, expected at most %zu", op->input_count,
                         most);
    ULNA_TRY(tflite_require_inputs(op, 0, most == ULNA_ANY_COUNT ? ULNA_MAX(op->input_count, least) : least));
    const int outputs = op->row->outputs == TFLITE_NO_OUTPUTS ? 0 : ULNA_MAX(op->row->outputs, 1);
    return outputs == ULNA_ANY_COUNT ? ULNA_OK : tflite_require_outputs(op, (size_t)outputs);
}

static ulna_status lower_by_row(tflite_operator *op)
{
    for (tflite_tensor *const *operand = op->file_in; operand < op->file_out + op->output_count; operand++)
        if (*operand && (*operand)->unsupported_kind && !(op->row->takes_handle && (*operand)->is_resource) &&
            !(op->row->takes_blocks && operand == op->file_in + 1 && (*operand)->blocks.buffer))
            return tflite_unsupported(op, "on %s tensors", (*operand)->unsupported_kind);
    if (op->unsupported)
        return ULNA_UNSUPPORTED;
    ULNA_TRY(check_operands(op));
    return op->row->lower(op);
}

static void add_placeholder(tflite_operator *op, const char *kind)
{
    size_t count = 0;
    for (size_t i = 0; i < op->input_count; i++)
        if (op->in[i])
            op->in[count++] = op->in[i];
    char note[256];
    const int length = snprintf(note, sizeof note, "%.64s", *kind ? kind : "CUSTOM");
    if (op->unsupported)
        snprintf(note + length, sizeof note - (size_t)length, " (%s)", op->unsupported);
    for (char *c = note; *c; c++)
        *c = isprint((unsigned char)*c) ? *c : '?';
    ulna_layer *layer = ulna_graph_layer(op->graph, NULL, &ulna_op_unsupported, NULL, op->in, count, op->out,
                                         op->output_count);
    if (layer)
        layer->note = ulna_graph_text(op->graph, note);
    op->scope->model->has_unsupported = true;
}

static ulna_status lower(tflite_operator *op, const char *kind)
{
    ULNA_TRY(gather_operands(op));
    const ulna_status status = op->row ? lower_by_row(op) : ULNA_OK;
    if (!op->row || op->unsupported)
        add_placeholder(op, kind);
    else if (status)
        return status;
    for (size_t i = 0; i < op->output_count; i++) {
        op->file_out[i]->value = op->out[i];
        op->file_out[i]->as_float = NULL;
    }
    return ulna_graph_status(op->graph, op->err);
}

ulna_status tflite_read_operators(tflite_scope *scope)
{
    const flat_vector tables = flat_words(scope->table, SUBGRAPH_OPERATORS);
    for (size_t i = 0; i < tables.count && !scope->model->file.damaged; i++) {
        tflite_operator op = {scope, scope->graph, scope->model->err, .table = flat_table_at(tables, i)};
        const char *kind = NULL;
        const ulna_status identified = identify(&op, &kind);
        if (identified && !op.unsupported)
            return identified;
        const ulna_status status = lower(&op, kind);
        if (status)
            return ulna_fail_in(op.err, status, "operator %zu (%.64s)", i, kind);
    }
    return ULNA_OK;
}

bool tflite_has_handles(tflite_model *model)
{
    for (size_t i = 0; i < model->codes.count; i++)
        if (builtin_of(flat_table_at(model->codes, i)) == BUILTIN_VAR_HANDLE)
            return true;
    return false;
}
