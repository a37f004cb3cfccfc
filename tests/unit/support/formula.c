#include "tests/unit/support/formula.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/graph/check.h"
#include "engine/graph/element.h"
#include "engine/layers/binary.h"
#include "engine/layers/layers.h"
#include "engine/layers/unary.h"
#include "tests/unit/support/test.h"

enum { MAX_LIST = 16 };

static const struct {
    const char *word, *op, *params;
} short_forms[] = {
    {"conv", "convolution2d", ""},
    {"depthwise", "depthwise_convolution2d", ""},
    {"dense", "fully_connected", ""},
    {"pool", "pooling2d", ""},
    {"matmul", "batch_matmul", ""},
    {"relu", "unary", "function=clamp, a=0, b=inf"},
    {"relu6", "unary", "function=clamp, a=0, b=6"},
    {"mean", "reduce", "function=mean, keep_dims=1"},
    {"nhwc", "transpose", "order=[0,2,3,1]"},
    {"nchw", "transpose", "order=[0,3,1,2]"},
};

typedef struct {
    const char *at;
    ulna_graph *graph;
} reader;

typedef struct {
    char text[32];
} word;

static bool take(reader *in, const char *token)
{
    in->at += strspn(in->at, " ");
    const bool found = strncmp(in->at, token, strlen(token)) == 0;
    in->at += found ? strlen(token) : 0;
    return found;
}

static _Noreturn void refuse(const reader *in, const char *expected)
{
    fail_msg("expected %s before: %.60s", expected, in->at);
    abort();
}

static void expect(reader *in, const char *token)
{
    if (!take(in, token))
        refuse(in, token);
}

static word read_word(reader *in)
{
    word name = {""};
    take(in, "");
    for (size_t i = 0; i + 1 < sizeof name.text && (isalnum((unsigned char)*in->at) || *in->at == '_'); i++)
        name.text[i] = *in->at++;
    return name;
}

static double read_number(reader *in)
{
    char *end;
    const double value = strtod(in->at, &end);
    if (end == in->at)
        refuse(in, "a number");
    in->at = end;
    return value;
}

static int read_numbers(reader *in, const char *close, double values[MAX_LIST])
{
    int count = 0;
    for (; count < MAX_LIST && !take(in, close); take(in, ","))
        values[count++] = read_number(in);
    return count;
}

/* Into a tensor that belongs to no graph. */
static ulna_tensor read_type(reader *in)
{
    ulna_tensor like = {.shape = ULNA_UNKNOWN_SHAPE};
    const word name = read_word(in);
    while (strcmp(ulna_types[like.type].name, name.text) != 0) {
        if (like.type == ULNA_TYPE_COUNT - 1)
            refuse(in, "a type");
        like.type++;
    }
    like.quant.scale = take(in, "@") ? (float)read_number(in) : 0;
    like.quant.zero_point = take(in, "/") ? (int32_t)read_number(in) : 0;
    const bool by_channel = take(in, "/");
    like.quant.axis = by_channel ? (int)read_number(in) : 0;
    double dims[MAX_LIST] = {0};
    if (take(in, "["))
        like.shape.rank = read_numbers(in, "]", dims);
    for (int i = 0; i < like.shape.rank; i++)
        like.shape.dims[i] = (int64_t)dims[i];
    if (by_channel) {
        const size_t channels = (size_t)like.shape.dims[like.quant.axis];
        float *scales = ulna_graph_array(in->graph, channels, sizeof *scales);
        int32_t *zero_points = ulna_graph_array(in->graph, channels, sizeof *zero_points);
        for (size_t c = 0; c < channels; c++) {
            scales[c] = like.quant.scale / (1 + 0.25F * (float)c);
            zero_points[c] = like.quant.zero_point;
        }
        like.quant.channels = (int)channels;
        like.quant.scales = scales;
        like.quant.zero_points = zero_points;
    }
    return like;
}

static ulna_tensor *make_constant(reader *in, const ulna_tensor *like, const double *values, int count)
{
    ulna_tensor *constant = ulna_graph_constant(in->graph, "", like->type, &like->shape, NULL);
    constant->quant = like->quant;
    test_fill(constant);
    for (size_t i = 0; count && i < ulna_tensor_count(constant); i++)
        ulna_set_number(like->type, constant->data, i, values[i % (size_t)count]);
    return constant;
}

static int index_of(const char *const *words, const char *text)
{
    for (int i = 0; words[i]; i++)
        if (strcmp(words[i], text) == 0)
            return i;
    return -1;
}

static void read_param(reader *in, const char *name, const ulna_op *op, char *params)
{
    const ulna_param *param = op->params;
    while (param && param->name && strcmp(param->name, name) != 0)
        param++;
    if (!param || !param->name)
        refuse(in, "a parameter");
    void *field = params + param->offset;
    double values[MAX_LIST] = {0};
    int count = 1;
    if (take(in, "["))
        count = read_numbers(in, "]", values);
    else
        values[0] = param->words ? index_of(param->words, read_word(in).text) : read_number(in);
    if (param->kind == ULNA_PARAM_AXES) {
        ((ulna_axes *)field)->count = count;
        field = ((ulna_axes *)field)->values;
    }
    const ulna_type type = param->kind == ULNA_PARAM_FLOAT  ? ULNA_FLOAT32
                           : param->kind == ULNA_PARAM_BOOL ? ULNA_BOOL
                                                            : ULNA_INT32;
    for (int i = 0; i < count; i++)
        ulna_set_number(type, field, (size_t)i, values[i]);
}

/* Returns the kind, and in `preset` the parameters that the word stands for. */
static const ulna_op *find_op(const reader *in, const char *name, char *preset, size_t size)
{
    for (size_t i = 0; i < ULNA_COUNT(short_forms); i++) {
        if (strcmp(short_forms[i].word, name) == 0) {
            snprintf(preset, size, "%s", short_forms[i].params);
            return ulna_op_find(short_forms[i].op);
        }
    }
    if (ulna_op_find(name))
        return ulna_op_find(name);
    snprintf(preset, size, "function=%s", name);
    if (index_of(ulna_op_unary.params[0].words, name) >= 0)
        return &ulna_op_unary;
    if (index_of(ulna_op_binary.params[0].words, name) < 0)
        refuse(in, "a layer");
    return &ulna_op_binary;
}

static ulna_tensor *read_operand(reader *in, const word *names, size_t count);
static ulna_graph *read_graph(const char **at);

static bool take_key(reader *in, word *key)
{
    reader ahead = *in;
    *key = read_word(&ahead);
    const bool found = take(&ahead, "=");
    in->at = found ? ahead.at : in->at;
    return found;
}

static ulna_tensor *read_call(reader *in, const char *name, const word *names, size_t output_count)
{
    char preset[64] = "";
    const ulna_op *op = find_op(in, name, preset, sizeof preset);
    char *params = ulna_region_copy(&in->graph->region, op->defaults ? op->defaults : "", op->params_size);
    word key;
    for (reader fixed = {preset}; take_key(&fixed, &key); take(&fixed, ","))
        read_param(&fixed, key.text, op, params);
    ulna_tensor *inputs[MAX_LIST] = {0}, *outputs[MAX_LIST] = {0};
    ulna_graph *subgraphs[ULNA_MAX_SUBGRAPHS] = {0};
    size_t input_count = 0, subgraph_count = 0;
    for (; !take(in, ")"); take(in, ",")) {
        if (take_key(in, &key)) {
            read_param(in, key.text, op, params);
        } else if (take(in, "{")) {
            subgraphs[subgraph_count++] = read_graph(&in->at);
            expect(in, "}");
        } else {
            inputs[input_count++] = read_operand(in, NULL, 0);
        }
    }
    const ulna_tensor like = take(in, "->") ? read_type(in) : inputs[0] ? *inputs[0] : (ulna_tensor){0};
    for (size_t i = 0; i < ULNA_MAX(output_count, 1); i++)
        outputs[i] = ulna_graph_tensor_like(in->graph, names ? names[i].text : "", &like);
    ulna_layer *layer = ulna_graph_layer(in->graph, NULL, op, params, inputs, input_count, outputs,
                                         ULNA_MAX(output_count, 1));
    memcpy(layer->subgraphs, subgraphs, sizeof subgraphs);
    return outputs[0];
}

static ulna_tensor *read_operand(reader *in, const word *names, size_t count)
{
    double values[MAX_LIST];
    if (take(in, "_"))
        return NULL;
    if (take(in, "[")) {
        const int length = read_numbers(in, "]", values);
        return make_constant(in, &(ulna_tensor){.type = ULNA_INT64, .shape = {1, {length}}}, values, length);
    }
    if (!isalpha((unsigned char)*in->at))
        return ulna_graph_scalar(in->graph, ULNA_FLOAT32, read_number(in));
    if (isupper((unsigned char)*in->at)) {
        const ulna_tensor like = read_type(in);
        const int length = take(in, "{") ? read_numbers(in, "}", values) : 0;
        return make_constant(in, &like, values, length);
    }
    const word name = read_word(in);
    if (take(in, "("))
        return read_call(in, name.text, names, count);
    for (size_t id = in->graph->tensor_count; id--;)
        if (strcmp(in->graph->tensors[id]->name, name.text) == 0)
            return in->graph->tensors[id];
    refuse(in, "a known name");
}

static void read_statement(reader *in)
{
    word names[MAX_LIST];
    size_t count = 0;
    do
        names[count++] = read_word(in);
    while (take(in, ","));
    if (take(in, ":")) {
        const ulna_tensor like = read_type(in);
        ulna_graph_add_input(in->graph, names[0].text,
                             ulna_graph_tensor_like(in->graph, names[0].text, &like), &like.shape);
    } else {
        expect(in, "=");
        ulna_tensor *value = read_operand(in, names, count);
        if (value && value->data)
            value->name = ulna_graph_text(in->graph, names[0].text);
    }
    expect(in, ";");
}

static ulna_graph *read_graph(const char **at)
{
    reader in = {*at, ulna_graph_create()};
    while (!take(&in, ">"))
        read_statement(&in);
    do {
        ulna_tensor *output = read_operand(&in, NULL, 0);
        if (!output)
            refuse(&in, "an output");
        ulna_graph_add_output(in.graph, output->name, output);
    } while (take(&in, ","));
    *at = in.at;
    return in.graph;
}

ulna_graph *test_formula(const char *text)
{
    ulna_graph *graph = read_graph(&text);
    assert_string_equal(text, "");
    assert_ok(ulna_graph_check(graph, &test_error));
    return graph;
}

static const char *kind_of(const ulna_layer *layer)
{
    if (layer->op == &ulna_op_unary || layer->op == &ulna_op_binary)
        return layer->op->params[0].words[*(const int32_t *)layer->params];
    for (size_t i = 0; i < ULNA_COUNT(short_forms); i++)
        if (!*short_forms[i].params && strcmp(short_forms[i].op, layer->op->name) == 0)
            return short_forms[i].word;
    return layer->op->name;
}

test_kinds test_kinds_of(const ulna_graph *graph)
{
    test_kinds kinds = {""};
    size_t length = 0;
    for (const ulna_layer *layer = graph->first; layer && length < sizeof kinds.text; layer = layer->next)
        length += (size_t)snprintf(kinds.text + length, sizeof kinds.text - length, "%s%s", length ? " " : "",
                                   kind_of(layer));
    return kinds;
}
