/* Recognizes the comments of JSONC. A Markdown fence, which starts with a backtick, counts as a line comment.
 */
#pragma once

#include "common/base/text.h"

typedef enum : uint8_t {
    COMMENT_NONE,
    COMMENT_LINE,
    COMMENT_BLOCK,
    COMMENT_BLOCK_STAR, /* after an asterisk in a block comment */
    COMMENT_SLASH,      /* after the first byte */
} sumac_comment_state;

/*
 * Consumes `byte`, which is in a comment or, in COMMENT_NONE, a slash or a backtick. Returns false if the
 * slash before it starts no comment.
 */
[[nodiscard]] bool json_comment_advance(sumac_comment_state *state, char byte);
/* Returns `text` without its leading whitespace and complete comments. */
sumac_text json_skip_comments(sumac_text text);
