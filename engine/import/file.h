/* The bytes of a model's file, for as long as an import takes. Any thread.
 *
 * A mapped file that someone overwrites would bring the process down. So a .ulna file is mapped under a
 * lease, which makes writers wait until it is closed. One for which the system gives no lease is read, and so
 * are the other formats, whose importers may use up their copy. */
#ifndef ULNA_IMPORT_FILE_H
#define ULNA_IMPORT_FILE_H

#include "engine/base/error.h"
#include "engine/graph/blob.h"

typedef struct {
    ulna_blob *contents;
    bool is_mapped;
    int descriptor; /* of a mapped file; it holds the lease */
} ulna_file_bytes;

/* Fills a zeroed `file`, which the caller closes, after a failure too. The message does not name the file. */
ulna_status ulna_file_bytes_open(const char *path, size_t max_bytes, ulna_file_bytes *file, ulna_error *err);
void ulna_file_bytes_close(ulna_file_bytes *file);

ulna_status ulna_check_model_size(uint64_t size, size_t max_bytes, ulna_error *err);

#endif
