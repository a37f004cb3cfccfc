/* docs/operators.md is made from the tables in the code. This fails when it is stale, and with
 * ULNA_UPDATE_DOCS=1 writes it anew. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/import/json/kinds.h"
#include "engine/layers/layers.h"
#include "tests/unit/support/operators.h"
#include "tests/unit/support/params.h"
#include "tests/unit/support/test.h"

#define UPDATE "ULNA_UPDATE_DOCS=1 ctest --test-dir build -R operators_page"

enum { WIDTH = 110 };
static const char path[] = "docs/operators.md";

static void print_paragraph(FILE *page, const char *text)
{
    for (size_t column = 0, length; *text; text += length + strspn(text + length, " ")) {
        length = strcspn(text, " ");
        const bool breaks = column && column + 1 + length > WIDTH;
        fprintf(page, "%s%.*s", breaks ? "\n" : column ? " " : "", (int)length, text);
        column = breaks || !column ? length : column + 1 + length;
    }
    fputs("\n\n", page);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void print_operators(FILE *page, const char *extension, test_operator_lister *list_names)
{
    const char *names[TEST_MAX_OPERATORS];
    size_t count = list_names(names), size;
    assert_true(count < TEST_MAX_OPERATORS);
    qsort(names, count, sizeof names[0], by_text);
    char *text;
    FILE *list = open_memstream(&text, &size);
    for (size_t i = 0; i < count; i++)
        fprintf(list, "`%s` ", names[i]);
    fclose(list);
    fprintf(page, "### %s files: %zu operators\n\n", extension, count);
    print_paragraph(page, text);
    free(text);
}

static void print_param(FILE *page, const ulna_param *param, const cJSON *defaults)
{
    static const char *const kinds[] = {"integer", "number", "true or false", "", "list of axes"};
    fprintf(page, "| `%s` | ", param->name);
    if (param->count)
        fprintf(page, "%d %ss", param->count, kinds[param->kind]);
    else
        fputs(kinds[param->kind], page);
    const bool is_activation =
        param->words == ulna_op_find("unary")->params->words && strcmp(param->name, "function") != 0;
    for (size_t i = 0; param->words && param->words[i] && !is_activation; i++)
        fprintf(page, "%s`%s`", i ? ", " : "", param->words[i]);
    char *value = cJSON_PrintUnformatted(cJSON_GetObjectItem(defaults, param->name));
    fprintf(page, "%s | `%s` |\n", is_activation ? "a function of `unary`" : "", value);
    cJSON_free(value);
}

static void print_layer(FILE *page, const ulna_op *op)
{
    fprintf(page, "### %s\n\n", op->name);
    print_paragraph(page, op->summary);
    if (!op->params && !op->is_spatial && !op->subgraphs[0])
        return;
    cJSON *defaults = test_params_json(&(ulna_layer){op, .params = (void *)op->defaults});
    fputs("| Parameter | Value | Default |\n|---|---|---|\n", page);
    for (const ulna_param *param = op->params; param && param->name; param++)
        print_param(page, param, defaults);
    for (size_t i = 0; i < ULNA_MAX_SUBGRAPHS && op->subgraphs[i]; i++)
        fprintf(page, "| `%s` | a graph | required |\n", op->subgraphs[i]);
    fputs(op->is_spatial ? "| `layout` | channels last or first | last |\n\n" : "\n", page);
    cJSON_Delete(defaults);
}

static void print_page(FILE *page)
{
    fputs("# Operators and layers\n\n<!-- Made from the tables in the code: " UPDATE " -->\n\n", page);
    print_paragraph(
        page, "Ulna turns a model's operators into the layers below, whose names appear in profiles, in "
              "`ulna inspect` and in [JSON graphs](json-graphs.md). The reference backend runs every "
              "layer; a faster one takes those that it has kernels for.");
    fputs("## Operators that are read\n\n", page);
    print_operators(page, ".tflite", test_tflite_operators);
    print_operators(page, ".onnx", test_onnx_operators);
    print_operators(page, ".pb", test_graphdef_operators);

    fputs("## Layers\n\n", page);
    print_paragraph(
        page, "Images are [batch, height, width, channels], and volumes have a depth before the height. "
              "`window`, `stride` and `dilation` follow that order, and `pad` is before and after for "
              "each of those axes in turn: top, bottom, left, right. `same` padding makes the output "
              "the input over the stride, rounded up, with an odd cell after the input; `same_lower` "
              "puts it before. `clamp` bounds the result, in real values. A negative axis counts from "
              "the end. Layers that only move or pick elements keep their stored values.");
    for (const ulna_op *const *op = ulna_ops; *op; op++)
        print_layer(page, *op);

    fputs("## Other names in JSON graphs\n\n", page);
    print_paragraph(page,
                    "A function of `unary`, `binary` or `reduce` is a type too, looked for in that order: "
                    "`sigmoid`, `add`, `max`, `mean`.");
    fputs("| Name | Layer | Fixed parameters |\n|---|---|---|\n", page);
    for (const ulna_jsongraph_alias *alias = ulna_jsongraph_aliases; alias->name; alias++)
        fprintf(page, "| `%s` | `%s` | %.*s |\n", alias->name, alias->type, (int)strlen(alias->params) - 2,
                alias->params + 1);
}

TEST(the_page_says_what_the_tables_do)
{
    if (getenv("ULNA_UPDATE_DOCS")) {
        FILE *file = fopen(path, "w");
        assert_non_null(file);
        print_page(file);
        assert_int_equal(fclose(file), 0);
    }
    char *fresh, *saved = NULL;
    size_t size, capacity = 0;
    FILE *page = open_memstream(&fresh, &size), *file = fopen(path, "r");
    assert_non_null(file);
    print_page(page);
    fclose(page);
    const bool is_current = getdelim(&saved, &capacity, '\0', file) > 0 && strcmp(saved, fresh) == 0;
    fclose(file);
    free(saved);
    free(fresh);
    if (!is_current)
        fail_msg("%s is stale; run: " UPDATE, path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_page_says_what_the_tables_do)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
