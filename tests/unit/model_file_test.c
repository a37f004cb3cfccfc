/* A model's file may be overwritten at any moment. */
#include "engine/import/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/import/json/bundle.h"
#include "tests/unit/support/test.h"

static const char contents[] = ULNA_BUNDLE_MAGIC "and the rest";

static bool holds_contents(const ulna_file_bytes *file)
{
    return file->contents && file->contents->size == sizeof contents &&
           memcmp(file->contents->data, contents, sizeof contents) == 0;
}

TEST(a_writer_waits_while_a_file_is_mapped_and_one_that_has_a_writer_is_read)
{
    char path[] = "/tmp/ulna-file-XXXXXX";
    int writer = mkstemp(path);
    assert_true(write(writer, contents, sizeof contents) == sizeof contents);
    ulna_error err;
    ulna_file_bytes copied = {0}, mapped = {0};
    assert_true(ulna_file_bytes_open(path, 100, &copied, &err) == ULNA_OK && !copied.is_mapped);
    close(writer);

    assert_true(ulna_file_bytes_open(path, 100, &mapped, &err) == ULNA_OK && mapped.is_mapped);
    assert_true(open(path, O_WRONLY | O_TRUNC | O_NONBLOCK) < 0 && errno == EWOULDBLOCK);
    assert_true(holds_contents(&mapped));
    ulna_file_bytes_close(&mapped);

    assert_true((writer = open(path, O_WRONLY | O_TRUNC | O_NONBLOCK)) >= 0);
    assert_true(holds_contents(&copied));
    ulna_file_bytes_close(&copied);
    close(writer);
    unlink(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_writer_waits_while_a_file_is_mapped_and_one_that_has_a_writer_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
