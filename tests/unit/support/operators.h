/* The operators that each importer reads. Their headers clash, so each is listed in a file of its own. */
#ifndef ULNA_TESTS_OPERATORS_H
#define ULNA_TESTS_OPERATORS_H

#include <stddef.h>

enum { TEST_MAX_OPERATORS = 1024 };

/* Returns their count. */
typedef size_t test_operator_lister(const char *names[TEST_MAX_OPERATORS]);
test_operator_lister test_tflite_operators, test_onnx_operators, test_graphdef_operators;

#define TEST_DEFINE_OPERATOR_LISTER(function, families)                                  \
    size_t function(const char *names[TEST_MAX_OPERATORS])                               \
    {                                                                                    \
        size_t count = 0;                                                                \
        for (size_t i = 0; (families)[i]; i++)                                           \
            for (size_t j = 0; (families)[i][j].name && count < TEST_MAX_OPERATORS; j++) \
                names[count++] = (families)[i][j].name;                                  \
        return count;                                                                    \
    }

#endif
