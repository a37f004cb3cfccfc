#include "engine/import/onnx/node.h"
#include "tests/unit/support/operators.h"

TEST_DEFINE_OPERATOR_LISTER(test_onnx_operators, onnx_families)
