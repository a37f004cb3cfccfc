
#include <ctype.h>
#include <string.h>

#include "engine/import/lower/formulas.h"

enum { MAX_OPERANDS = 8 };

/* A letter for each axis. The axes of an ellipsis get digits, which count down to '0'. */
typedef struct {
    char at[ULNA_MAX_RANK + 1];
} labels;

typedef struct {
    ulna_tensor *tensor;
    labels labels;
} operand;

static int length_of(const labels *list)
{
    return (int)strlen(list->at);
}

static int find(const labels *list, char label)
{
    const char *found = strchr(list->at, label);
    return found ? (int)(found - list->at) : -1;
}

static void append(ulna_emitter *e, labels *list, char label)
{
    const int length = length_of(list);
    if (length < ULNA_MAX_RANK)
        list->at[length] = label;
    else
        emit_unsupported(e, "more than %d axes", ULNA_MAX_RANK);
}

static labels join(ulna_emitter *e, labels first, labels second)
{
    for (const char *label = second.at; *label; label++)
        append(e, &first, *label);
    return first;
}

/* Those of `list` that are in `set`, or those that are not. */
static labels filter(labels list, const char *set, bool inside)
{
    labels kept = {""};
    for (int i = 0, count = 0; list.at[i]; i++)
        if ((strchr(set, list.at[i]) != NULL) == inside)
            kept.at[count++] = list.at[i];
    return kept;
}

static labels parse(ulna_emitter *e, const char *term, size_t length, int ellipsis_axes)
{
    labels list = {""};
    for (size_t i = 0; i < length; i++) {
        if (strncmp(term + i, "...", 3) == 0) {
            for (int axis = ellipsis_axes; axis-- > 0;)
                append(e, &list, (char)('0' + axis));
            i += 2;
        } else if (isalpha((unsigned char)term[i])) {
            append(e, &list, term[i]);
        } else if (term[i] != ' ') {
            emit_invalid(e, "its equation has something other than a letter or '...' in a term");
        }
    }
    return list;
}

static ulna_tensor *axes_of(ulna_emitter *e, const operand *x, labels chosen)
{
    int64_t axes[ULNA_MAX_RANK];
    for (int i = 0; chosen.at[i]; i++)
        axes[i] = find(&x->labels, chosen.at[i]);
    return emit_integers(e, axes, strlen(chosen.at));
}

static ulna_tensor *lengths_of(ulna_emitter *e, const operand *x, labels chosen)
{
    return emit_gather(e, emit_shape(e, x->tensor), 0, axes_of(e, x, chosen));
}

static ulna_tensor *arrange(ulna_emitter *e, const operand *x, labels order)
{
    ulna_axes axes = {length_of(&order)};
    for (int i = 0; i < axes.count; i++)
        axes.values[i] = find(&x->labels, order.at[i]);
    return strcmp(order.at, x->labels.at) ? emit_transpose(e, x->tensor, axes) : x->tensor;
}

/* Keeps the diagonal of axes that share a label, by masking the rest and summing the later axis. */
static void take_diagonals(ulna_emitter *e, operand *x)
{
    for (int axis = length_of(&x->labels) - 1; axis > 0; axis--) {
        const int rank = length_of(&x->labels), twin = find(&x->labels, x->labels.at[axis]);
        if (twin == axis)
            continue;
        ulna_tensor *places[2];
        for (int i = 0; i < 2; i++) {
            int64_t shape[ULNA_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
            const int along = i ? axis : twin;
            shape[along] = -1;
            places[i] = emit_reshape(e, emit_iota(e, emit_dims(e, x->tensor, along, along + 1)),
                                     emit_integers(e, shape, (size_t)rank));
        }
        ulna_tensor *masked = emit_select(e, emit_binary(e, ULNA_BINARY_EQUAL, places[0], places[1]),
                                          x->tensor, emit_scalar(e, x->tensor->type, 0));
        x->tensor = emit_reduce(e, ULNA_REDUCE_SUM, masked, EMIT_INTEGERS(e, axis), false);
        memmove(&x->labels.at[axis], &x->labels.at[axis + 1], (size_t)(rank - axis));
    }
}

static void sum_over(ulna_emitter *e, operand *x, labels summed)
{
    if (*summed.at) {
        x->tensor = emit_reduce(e, ULNA_REDUCE_SUM, x->tensor, axes_of(e, x, summed), false);
        x->labels = filter(x->labels, summed.at, false);
    }
}

/* [batch axes, all of `rows`, all of `columns`] */
static ulna_tensor *as_matrices(ulna_emitter *e, const operand *x, labels batch, labels rows, labels columns)
{
    ulna_tensor *arranged = arrange(e, x, join(e, join(e, batch, rows), columns));
    if (length_of(&rows) == 1 && length_of(&columns) == 1)
        return arranged;
    ulna_tensor *height = emit_reduce(e, ULNA_REDUCE_PROD, lengths_of(e, x, rows), NULL, true);
    ulna_tensor *width = emit_reduce(e, ULNA_REDUCE_PROD, lengths_of(e, x, columns), NULL, true);
    return emit_reshape(e, arranged, emit_concat(e, 0, ULNA_TENSORS(lengths_of(e, x, batch), height, width)));
}

/* Multiplies, and sums over each label that is not `needed` later. */
static operand contract(ulna_emitter *e, operand a, operand b, const char *needed)
{
    sum_over(e, &a, filter(filter(a.labels, needed, false), b.labels.at, false));
    sum_over(e, &b, filter(filter(b.labels, needed, false), a.labels.at, false));
    const labels shared = filter(a.labels, b.labels.at, true);
    const labels batch = filter(shared, needed, true), inner = filter(shared, needed, false);
    const labels rows = filter(a.labels, shared.at, false), columns = filter(b.labels, shared.at, false);
    ulna_tensor *left = as_matrices(e, &a, batch, rows, inner);
    ulna_tensor *product = emit_matmul(e, left, false, as_matrices(e, &b, batch, inner, columns), false);
    ulna_tensor *shape = emit_concat(
        e, 0,
        ULNA_TENSORS(emit_dims(e, product, 0, -2), lengths_of(e, &a, rows), lengths_of(e, &b, columns)));
    return (operand){emit_reshape(e, product, shape), join(e, join(e, batch, rows), columns)};
}

/* Without "->" the result has the ellipsis, then the letters that occur once, in order. */
static labels implied_result(ulna_emitter *e, const char *equation, int ellipsis_axes)
{
    labels result = parse(e, "...", 3, ellipsis_axes);
    for (int letter = 'A'; letter <= 'z'; letter++)
        if (strchr(equation, letter) && strchr(equation, letter) == strrchr(equation, letter))
            append(e, &result, (char)letter);
    return result;
}

/* Returns the result's labels. */
static labels read_equation(ulna_emitter *e, const char *equation, operand *operands, size_t count)
{
    const char *term = equation;
    int most_ellipsis_axes = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t length = strcspn(term, ",-");
        const labels letters = parse(e, term, length, 0);
        const int rank = emit_rank(e, operands[i].tensor);
        const int ellipsis_axes = memchr(term, '.', length) ? rank - length_of(&letters) : 0;
        if (ellipsis_axes && rank < 0)
            emit_unsupported(e, "'...' for an input whose rank is not known before a run");
        most_ellipsis_axes = ULNA_MAX(most_ellipsis_axes, ellipsis_axes);
        operands[i].labels = parse(e, term, length, ellipsis_axes);
        if (rank >= 0 && rank != length_of(&operands[i].labels))
            emit_invalid(e, "its equation does not fit input %zu, which has %d axes", i, rank);
        term += length;
        if ((*term == ',') != (i + 1 < count))
            emit_invalid(e, "its equation does not have a term for each of its %zu inputs", count);
        if (*term == ',')
            term++;
    }
    if (strncmp(term, "->", 2) != 0)
        return *term ? parse(e, term, 1, 0) : implied_result(e, equation, most_ellipsis_axes);
    return parse(e, term + 2, strlen(term + 2), most_ellipsis_axes);
}

ulna_tensor *emit_einsum(ulna_emitter *e, const char *equation, ulna_tensor *const *inputs, size_t count)
{
    if (count > MAX_OPERANDS)
        return emit_unsupported(e, "more than %d inputs", MAX_OPERANDS);
    operand operands[MAX_OPERANDS] = {{inputs[0]}};
    for (size_t i = 1; i < count; i++)
        operands[i].tensor = inputs[i];
    const labels result = read_equation(e, equation, operands, count);
    for (size_t i = 0; i < count; i++)
        take_diagonals(e, &operands[i]);

    operand product = operands[0];
    for (size_t i = 1; i < count; i++) {
        char needed[MAX_OPERANDS * ULNA_MAX_RANK + 1], *end = stpcpy(needed, result.at);
        for (size_t later = i + 1; later < count; later++)
            end = stpcpy(end, operands[later].labels.at);
        product = contract(e, product, operands[i], needed);
    }
    sum_over(e, &product, filter(product.labels, result.at, false));
    if (length_of(&product.labels) != length_of(&result))
        return emit_invalid(e, "its equation's result repeats a letter, or has one that no input has");
    return arrange(e, &product, result);
}
