/* Python's literals, read as the JSON that they mean. */
#include "engine/base/python_literal.h"

#include "engine/base/text.h"
#include "tests/unit/support/test.h"

TEST(a_literal_gives_the_json_that_it_means)
{
    static const struct {
        const char *text, *want;
    } cases[] = {
        {"{\"a\": [1e3, true, null, \"\\/\\ud83d\\ude00\"]}", "{\"a\":[1000,true,null,\"/\U0001f600\"]}"},
        {"{0: 'person', 1 : \"it's\", -1: u'x'}", "{\"0\":\"person\",\"1\":\"it's\",\"-1\":\"x\"}"},
        {"[True, False, None, 'None']", "[true,false,null,\"None\"]"},
        {"((640, 480), (1,), ())", "[[640,480],[1],[]]"},
        {"[-1, +2, .5, -.25, 3., 1e-1]", "[-1,2,0.5,-0.25,3,0.1]"},
        {"{'a': [1, ], # 'b': 2,\n}", "{\"a\":[1]}"},
        {"['a # (b),]', '\"']", "[\"a # (b),]\",\"\\\"\"]"},
        {"'\\'\\\"\\\\\\n\\t\\d'", "\"'\\\"\\\\\\n\\t\\\\d\""},
        {"'\\xe9\\351\\u00e9\u00e9\\U0001f600\\42'", "\"\u00e9\u00e9\u00e9\u00e9\U0001f600\\\"\""},
        {"\xef\xbb\xbf['a']\r\n", "[\"a\"]"},
    };
    for (size_t i = 0; i < ULNA_COUNT(cases); i++) {
        cJSON *root;
        char got[100];
        assert_ok(ulna_literal_parse(ulna_bytes_of(cases[i].text), &root, &test_error));
        assert_true(cJSON_PrintPreallocated(root, got, sizeof got, false));
        assert_string_equal(got, cases[i].want);
        cJSON_Delete(root);
    }
}

TEST(other_text_is_refused_by_its_line)
{
    static const struct {
        const char *text, *words;
    } cases[] = {
        {"", "empty"},
        {"# nothing", "line 1"},
        {"detect", "line 1"},
        {"[,]", "line 1"},
        {"['a',\n'b' 'c']", "line 2"},
        {"['a',\n'b,\n'c']", "line 2"},
        {"{'a', 'b'}", "line 1"},
        {"['a',\n'b'", "line 2"},
        {"'\\x4'", "line 1"},
        {"'a\\0b'", "line 1"},
        {"'\\ud800'", "line 1"},
        {"'\\Uffffffff'", "line 1"},
        {"'a\\", "line 1"},
        {"[.]", "line 1"},
        {"['a']\n\n['b']", "line 3"},
    };
    for (size_t i = 0; i < ULNA_COUNT(cases); i++) {
        cJSON *root;
        assert_fails(ulna_literal_parse(ulna_bytes_of(cases[i].text), &root, &test_error), ULNA_INVALID,
                     cases[i].words);
        assert_null(root);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_literal_gives_the_json_that_it_means),
        cmocka_unit_test(other_text_is_refused_by_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
