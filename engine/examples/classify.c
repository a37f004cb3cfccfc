/* Prints the best classes for a picture.
 *
 *     cc classify.c -o classify $(pkg-config --cflags --libs ulna)
 *     ./classify mobilenet.tflite parrot.jpg
 */
#include <stdio.h>
#include <stdlib.h>
#include <ulna.h>

static void check(ulna_status status)
{
    if (status != ULNA_OK) {
        fprintf(stderr, "%s\n", ulna_last_error());
        exit(1);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: classify MODEL PICTURE\n", stderr);
        return 2;
    }
    ulna_session *session;
    ulna_context *context;
    ulna_result *result;
    check(ulna_session_open(argv[1], NULL, &session));
    check(ulna_context_create(session, &context));
    check(ulna_context_add_path(context, NULL, argv[2]));
    check(ulna_context_set_option(context, "top", "3"));
    check(ulna_context_run(context, &result));

    size_t count;
    check(ulna_result_count(result, NULL, &count, NULL));
    for (size_t i = 0; i < count; i++) {
        const char *label;
        float score;
        check(ulna_result_finding(result, i, &label, NULL, &score));
        printf("%s %.3f\n", label, score);
    }
    ulna_result_free(result);
    ulna_context_free(context);
    ulna_session_close(session);
    return 0;
}
