/* The small pieces that the forms share: comments, quotes, indices, and the titles of columns. */
#ifndef ULNA_TASKS_LABELS_WORDS_H
#define ULNA_TASKS_LABELS_WORDS_H

#include <stdbool.h>
#include <stddef.h>

#define LABELS_WORD_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

/* In these four, a line ends at LF or at the end of the text. */
/* Whether it starts as a comment does, with # or //, after any spaces. */
bool labels_has_comment_mark(const char *line);
/* Whether such a line could well be a label, as "#1", "#" and "# of items" could. */
bool labels_mark_is_doubtful(const char *line);
/* The first line from here on that is neither blank nor marked as a comment, or the end of the text. */
const char *labels_first_line(const char *line);
/* The same, from the line after the one that `at` is in. */
const char *labels_next_line(const char *at);

/* The mark of a comment after a label, which has a space on each side and is outside quotes; or NULL. */
char *labels_find_comment(char *line);
/* Whether that could well be part of the label, as in "Gate # 5". */
bool labels_comment_is_doubtful(const char *mark);

/* Cuts, in place, the spaces around a name and the quotes that enclose it. NULL when nothing is left. */
char *labels_clean(char *text);

/* Where the whole number at the start of `text` ends, or NULL when there is none. One that is too large
 * gives LABELS_MAX_INDEX. */
const char *labels_read_index(const char *text, size_t *index);
bool labels_is_index(const char *text, size_t *index);

/* `words` ends in NULL. Letter case does not matter. */
bool labels_is_among(const char *text, const char *const *words);

/* Titles match in any letter case and without their spaces, '_', '-' and quotes. `text` ends at a cell's
 * separator too. */
bool labels_is_title(const char *text, const char *title);
/* How well a column's or a field's title says that it holds the names, or the indices. 0 for not at all. */
size_t labels_name_rank(const char *title);
size_t labels_index_rank(const char *title);

#endif
