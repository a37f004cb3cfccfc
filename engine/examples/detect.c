/* Prints the objects that a detector finds in a picture, with their boxes.
 *
 *     cc detect.c -o detect $(pkg-config --cflags --libs ulna)
 *     ./detect ssd.tflite street.jpg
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
        fputs("usage: detect MODEL PICTURE\n", stderr);
        return 2;
    }
    const char *const settings[] = {"min_score=0.5", NULL};
    ulna_session *session;
    ulna_context *context;
    ulna_result *result;
    check(ulna_session_open(argv[1], settings, &session));
    check(ulna_context_create(session, &context));
    check(ulna_context_add_path(context, NULL, argv[2]));
    check(ulna_context_run(context, &result));

    size_t count;
    check(ulna_result_count(result, NULL, &count, NULL));
    for (size_t i = 0; i < count; i++) {
        const char *label;
        float score, box[4];
        check(ulna_result_finding(result, i, &label, NULL, &score));
        check(ulna_result_box(result, i, box));
        printf("%s %.2f from (%.0f, %.0f) to (%.0f, %.0f)\n", label, score, box[0], box[1], box[2], box[3]);
    }
    ulna_result_free(result);
    ulna_context_free(context);
    ulna_session_close(session);
    return 0;
}
