/* Runs a recurrent model on several streams at once: one session, and a context for each thread, which keeps
 * that stream's state. The model's input and its first output are FP32. Stream N gets the value N again and
 * again.
 *
 *     cc streams.c -o streams -pthread $(pkg-config --cflags --libs ulna)
 *     ./streams recurrent.onnx state=h=h_next
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <ulna.h>

enum { STREAMS = 4, STEPS = 5, MAX_RANK = 8 };

typedef struct {
    pthread_t thread;
    ulna_session *session;
    float value, last_output;
} stream;

static void check(ulna_status status)
{
    if (status != ULNA_OK) {
        fprintf(stderr, "%s\n", ulna_last_error());
        exit(1);
    }
}

static void *run_stream(void *argument)
{
    stream *self = argument;
    const ulna_tensor *input, *output;
    const int64_t *declared;
    int64_t shape[MAX_RANK];
    int rank;
    size_t count = 1;
    check(ulna_session_input(self->session, 0, &input));
    check(ulna_tensor_describe(input, NULL, NULL, &rank, &declared));
    for (int axis = 0; axis < rank; axis++) {
        shape[axis] = declared[axis] < 0 ? 1 : declared[axis];
        count *= (size_t)shape[axis];
    }
    float *values = malloc(count * sizeof *values);
    for (size_t i = 0; values && i < count; i++)
        values[i] = self->value;

    ulna_context *context;
    check(ulna_context_create(self->session, &context));
    for (int step = 0; step < STEPS; step++) {
        ulna_result *result;
        const void *data;
        check(ulna_context_add_tensor(context, NULL, ULNA_FLOAT32, rank, shape, values,
                                      count * sizeof *values));
        check(ulna_context_run(context, &result));
        check(ulna_result_output(result, 0, &output));
        check(ulna_tensor_data(output, &data, NULL));
        self->last_output = *(const float *)data;
        ulna_result_free(result);
    }
    ulna_context_free(context);
    free(values);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: streams MODEL [KEY=VALUE]...\n", stderr);
        return 2;
    }
    ulna_session *session;
    check(ulna_session_open(argv[1], (const char *const *)argv + 2, &session));
    stream streams[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        streams[i] = (stream){.session = session, .value = (float)(i + 1)};
        if (pthread_create(&streams[i].thread, NULL, run_stream, &streams[i]) != 0)
            return 1;
    }
    for (int i = 0; i < STREAMS; i++) {
        pthread_join(streams[i].thread, NULL);
        printf("stream %d: %g\n", i + 1, streams[i].last_output);
    }
    ulna_session_close(session);
    return 0;
}
