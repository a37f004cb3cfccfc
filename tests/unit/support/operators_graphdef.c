#include "engine/import/graphdef/node.h"
#include "tests/unit/support/operators.h"

TEST_DEFINE_OPERATOR_LISTER(test_graphdef_operators, graphdef_families)
