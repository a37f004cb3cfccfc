/* Labels, ranking and the way back from a model's input to the picture. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "engine/tasks/labels.h"
#include "engine/tasks/rank.h"
#include "tests/unit/support/test.h"

static ulna_status read_labels(const char *text, ulna_label_hints hints, char *joined, size_t size)
{
    ulna_region region = {0};
    ulna_labels labels = {0};
    const ulna_status status = ulna_labels_read((ulna_bytes){(const uint8_t *)text, strlen(text)}, hints,
                                                &region, &labels, &test_error);
    joined[0] = 0;
    for (size_t i = 0; status == ULNA_OK && i < labels.count; i++) {
        const char *label = ulna_label(&labels, (int64_t)i);
        snprintf(joined + strlen(joined), size - strlen(joined), "%s|", label ? label : "");
    }
    ulna_region_free(&region);
    return status;
}

TEST(labels_keep_their_indices_however_the_file_was_saved)
{
    static const struct {
        const char *name, *text;
        ulna_label_hints hints;
        const char *want;
    } cases[] = {
        {"plain", "a\nb c\n", {2}, "a|b c|"},
        {"Windows",
         "\xef\xbb\xbf"
         "a \r\n\tb\r\n",
         {2},
         "a|b|"},
        {"old Mac", "a\rb", {2}, "a|b|"},
        {"blank lines", "\na\n\n \nb\n\n", {2}, "a|b|"},
        {"blank lines, classes unknown", "a\n\nb\n", {0}, "a|b|"},
        {"a blank line that stands for a class", "a\n\nb\n", {3}, "a||b|"},
        {"quoted", "\"a, b\"\nc\n", {2}, "a, b|c|"},
        {"indices", "0 a\n1  b\n", {2}, "a|b|"},
        {"indices out of order, with gaps", "3:d\n0: a\n", {0}, "a|||d|"},
        {"indices under a heading", "id,name\n0,a\n1,\"b, c\"\n", {2}, "a|b, c|"},
        {"titles above the heading", "Birds\nid name\n0 a\n1 b\n2 c\n", {0}, "a|b|c|"},
        {"every cell quoted", "\"id\",\"name\"\n\"0\",\"a\"\n\"1\",\"b\"\n", {0}, "a|b|"},
        {"more columns", "index,mid,display_name\n0,/m/1,a\n1,/m/2,\"b, c\"\n", {2}, "a|b, c|"},
        {"a column of notes", "id\tName\tnote\n0\ta, b\tnew\n1\tc\t\n", {2}, "a, b|c|"},
        {"an empty column", "id;bird;\n0;a;\n1;b;\n", {2}, "a|b|"},
        {"no-break spaces", "0\xc2\xa0x\xc2\xa0y\n1 b\xc2\xa0\n", {2}, "x y|b|"},
        {"indices from one", "1. a\n2. b\n", {2}, "a|b|"},
        {"indices from one, after a background", "1 a\n2 b\n", {3}, "|a|b|"},
        {"a detector's indices from one", "1 a\n3 c\n", {0, true}, "a||c|"},
        {"numbers that are labels", "0\n1\n2\n", {3}, "0|1|2|"},
        {"labels that start with numbers", "5 euro\n10 euro\n", {2}, "5 euro|10 euro|"},
        {"decimals", "0.5 l\n1.5 l\n", {2}, "0.5 l|1.5 l|"},
        {"a placeholder", "a\n???\nb\n", {0, true}, "a||b|"},
        {"a background that the detector lacks", "???\na\n", {0, true}, "a|"},
        {"a background that the classifier lacks", "background\na\nb\n", {2}, "a|b|"},
        {"a background that it has", "background\na\n", {2}, "background|a|"},
        {"nothing", "", {2}, ""},
    };
    for (size_t i = 0; i < ULNA_COUNT(cases); i++) {
        char got[100];
        assert_ok(read_labels(cases[i].text, cases[i].hints, got, sizeof got));
        if (strcmp(got, cases[i].want) != 0)
            fail_msg("%s: got %s, want %s", cases[i].name, got, cases[i].want);
    }
}

TEST(labels_that_could_be_misread_are_refused)
{
    char got[100];
    assert_fails(read_labels("0 a\n1 b\n1 c\n", (ulna_label_hints){3}, got, sizeof got), ULNA_INVALID,
                 "line 3");
    assert_fails(read_labels("id,de,en\n0,a,b\n1,c,d\n", (ulna_label_hints){2}, got, sizeof got),
                 ULNA_INVALID, "3 columns");
    assert_fails(read_labels("a\ncaf\xe9\n", (ulna_label_hints){2}, got, sizeof got), ULNA_INVALID, "line 2");
}

TEST(the_best_are_the_start_of_a_full_sort)
{
    enum { COUNT = 200 };
    float scores[COUNT];
    ulna_ranked all[COUNT], best[2 * COUNT];
    test_seed(4);
    for (size_t i = 0; i < COUNT; i++) {
        scores[i] = i % 9 < 2 ? NAN : (float)test_between(-20, 20);
        all[i] = (ulna_ranked){i, scores[i]};
    }
    ulna_rank_sort(all, COUNT);
    assert_true(all[0].score == 20 && all[1].score == 20 && all[0].index < all[1].index &&
                isnan(all[COUNT - 1].score));
    for (size_t top = 1; top <= COUNT; top++) {
        ulna_rank_best(&(ulna_tensor){"x", ULNA_FLOAT32, {1, {COUNT}}, .data = scores}, 0, COUNT, top, best);
        for (size_t i = 0; i < top; i++)
            assert_int_equal(best[i].index, all[i].index);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(labels_keep_their_indices_however_the_file_was_saved),
        cmocka_unit_test(labels_that_could_be_misread_are_refused),
        cmocka_unit_test(the_best_are_the_start_of_a_full_sort),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
