#include "engine/import/tflite/operator.h"
#include "tests/unit/support/operators.h"

TEST_DEFINE_OPERATOR_LISTER(test_tflite_operators, tflite_families)
