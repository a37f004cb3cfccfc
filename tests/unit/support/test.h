/* What every suite needs: cmocka, seeded noise, and assertions on statuses. */
#ifndef ULNA_TESTS_TEST_H
#define ULNA_TESTS_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "engine/base/util.h"
#include "engine/graph/tensor.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* Calls under test write their message here. */
extern ulna_error test_error;

#define assert_ok(call) test_expect_status(call, ULNA_OK, "", __FILE__, __LINE__)
#define assert_fails(call, status, words) test_expect_status(call, status, words, __FILE__, __LINE__)
void test_expect_status(ulna_status got, ulna_status want, const char *words, const char *file, int line);

void test_seed(uint64_t seed);
int32_t test_between(int32_t low, int32_t high); /* both included */
float test_uniform(float low, float high);

/* Floats in -1..1, 8-bit and 16-bit integers over their whole range, wider ones in -1000..1000. */
void test_fill(const ulna_tensor *tensor);

#endif
