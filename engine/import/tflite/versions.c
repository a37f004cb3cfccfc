/* The figures are those of LiteRT 2.4. Before raising one, read what the new version or field means. */
#include "engine/import/tflite/versions.h"

#include <string.h>

#include "engine/import/tflite/operator.h"

/* Operators that are not listed have only version 1. */
// clang-format off
static const struct {
    const char *name;
    int32_t version;
} newest_versions[] = {
    {"ABS", 5}, {"ADD", 6}, {"ARG_MAX", 3}, {"ARG_MIN", 3}, {"AVERAGE_POOL_2D", 3}, {"BATCH_MATMUL", 5},
    {"BATCH_TO_SPACE_ND", 4}, {"BIDIRECTIONAL_SEQUENCE_LSTM", 3}, {"BIDIRECTIONAL_SEQUENCE_RNN", 3},
    {"BROADCAST_TO", 5}, {"CAST", 10}, {"CONCATENATION", 7}, {"CONV_2D", 8}, {"COS", 2},
    {"DEPTHWISE_CONV_2D", 7}, {"DEPTH_TO_SPACE", 2}, {"DEQUANTIZE", 10}, {"DIV", 2},
    {"DYNAMIC_UPDATE_SLICE", 6}, {"EMBEDDING_LOOKUP", 6}, {"EQUAL", 5}, {"EXP", 2}, {"FAKE_QUANT", 2},
    {"FILL", 5}, {"FLOOR_DIV", 3}, {"FLOOR_MOD", 2}, {"FULLY_CONNECTED", 17}, {"GATHER", 8},
    {"GATHER_ND", 6}, {"GELU", 3}, {"GREATER", 3}, {"GREATER_EQUAL", 3}, {"L2_NORMALIZATION", 2},
    {"LEAKY_RELU", 2}, {"LESS", 3}, {"LESS_EQUAL", 2}, {"LOG", 2}, {"LOGISTIC", 3}, {"LOG_SOFTMAX", 2},
    {"LSTM", 4}, {"MAXIMUM", 4}, {"MAX_POOL_2D", 3}, {"MEAN", 3}, {"MINIMUM", 4}, {"MIRROR_PAD", 3},
    {"MUL", 8}, {"NOT_EQUAL", 4}, {"PACK", 5}, {"PAD", 6}, {"PADV2", 6}, {"QUANTIZE", 6}, {"RANGE", 2},
    {"REDUCE_MAX", 3}, {"REDUCE_MIN", 3}, {"REDUCE_PROD", 2}, {"RELU", 3}, {"RELU6", 3},
    {"RESIZE_BILINEAR", 4}, {"RESIZE_NEAREST_NEIGHBOR", 4}, {"REVERSE_V2", 4}, {"RNN", 3}, {"RSQRT", 3},
    {"SELECT", 4}, {"SELECT_V2", 2}, {"SIGN", 2}, {"SIN", 2}, {"SLICE", 8}, {"SOFTMAX", 4},
    {"SPACE_TO_BATCH_ND", 4}, {"SPACE_TO_DEPTH", 2}, {"SPARSE_TO_DENSE", 3}, {"SPLIT", 5}, {"SPLIT_V", 3},
    {"SQRT", 2}, {"SQUARED_DIFFERENCE", 2}, {"SQUEEZE", 2}, {"STRIDED_SLICE", 8}, {"SUB", 5}, {"SUM", 2},
    {"SVDF", 4}, {"TANH", 3}, {"TILE", 3}, {"TOPK_V2", 3}, {"TRANSPOSE", 9}, {"TRANSPOSE_CONV", 5},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", 4}, {"UNIDIRECTIONAL_SEQUENCE_RNN", 3}, {"UNPACK", 6}, {"WHERE", 2},
};
// clang-format on

int32_t tflite_newest_version(const char *name)
{
    for (size_t i = 0; i < ULNA_COUNT(newest_versions); i++)
        if (strcmp(newest_versions[i].name, name) == 0)
            return newest_versions[i].version;
    return 1;
}

/* Types that are not listed have no fields. */
static const uint8_t field_counts[] = {
    [1] = 7,                         /* Conv2D */
    [2] = 7,                         /* DepthwiseConv2D */
    [5] = 6,                         /* Pool2D */
    [6] = 3,                         /* SVDF */
    [7] = 2,                         /* RNN */
    [8] = 6,                         /* FullyConnected */
    [9] = 1,                         /* Softmax */
    [10] = 2,                        /* Concatenation */
    [11] = 2,                        /* Add */
    [12] = 1,                        /* L2Norm */
    [13] = 4,                        /* LocalResponseNormalization */
    [14] = 5,                        /* LSTM */
    [15] = 4,                        /* ResizeBilinear */
    [17] = 1,                        /* Reshape */
    [19] = 1,                        /* SpaceToDepth */
    [21] = 1,                        /* Mul */
    [23] = 2,                        /* Gather */
    [27] = 1,                        /* Reducer */
    [28] = 2,                        /* Sub */
    [29] = 1,                        /* Div */
    [30] = 1,                        /* Squeeze */
    [31] = 3,                        /* SequenceRNN */
    [32] = 6,                        /* StridedSlice */
    [35] = 1,                        /* Split */
    [37] = 2,                        /* Cast */
    [40] = 1,                        /* ArgMax */
    [49] = 5,                        /* TransposeConv */
    [50] = 1,                        /* SparseToDense */
    [55] = 1,                        /* Shape */
    [57] = 1,                        /* ArgMin */
    [58] = 4,                        /* FakeQuant */
    [59] = 2,                        /* Pack */
    [61] = 1,                        /* OneHot */
    [64] = 2,                        /* Unpack */
    [69] = 6,                        /* BidirectionalSequenceLSTM */
    [70] = 4,                        /* BidirectionalSequenceRNN */
    [71] = 6,                        /* UnidirectionalSequenceLSTM */
    [74] = 2,                        /* ResizeNearestNeighbor */
    [75] = 1,                        /* LeakyRelu */
    [77] = 1,                        /* MirrorPad */
    [79] = 1,                        /* SplitV */
    [87] = 2,                        /* ReverseSequence */
    [92] = 2,                        /* If */
    [93] = 2,                        /* While */
    [94] = 1,                        /* DepthToSpace */
    [101] = 3,                       /* BatchMatMul */
    [102] = 2,                       /* Cumsum */
    [103] = 1,                       /* CallOnce */
    [106] = 8,                       /* Conv3D */
    [111] = 2,                       /* VarHandle */
    [115] = 1,                       /* Bucketize */
    [116] = 1,                       /* Gelu */
    [TFLITE_LATER_OPTIONS + 21] = 5, /* StableHLOComposite */
};

int tflite_known_options(int options_type)
{
    return (size_t)options_type < ULNA_COUNT(field_counts) ? field_counts[options_type] : 0;
}
