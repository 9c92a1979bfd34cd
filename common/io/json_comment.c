#include "common/io/json_comment.h"

bool json_comment_advance(sumac_comment_state *state, char byte)
{
    switch (*state) {
    case COMMENT_NONE:
        *state = byte == '/' ? COMMENT_SLASH : COMMENT_LINE;
        break;
    case COMMENT_SLASH:
        *state = byte == '/' ? COMMENT_LINE : byte == '*' ? COMMENT_BLOCK : COMMENT_NONE;
        return *state != COMMENT_NONE;
    case COMMENT_LINE:
        *state = byte == '\n' || byte == '\r' ? COMMENT_NONE : COMMENT_LINE;
        break;
    case COMMENT_BLOCK:
    case COMMENT_BLOCK_STAR:
        *state = byte == '*'                                   ? COMMENT_BLOCK_STAR
                 : byte == '/' && *state == COMMENT_BLOCK_STAR ? COMMENT_NONE
                                                               : COMMENT_BLOCK;
        break;
    }
    return true;
}

sumac_text json_skip_comments(sumac_text text)
{
    sumac_comment_state state = COMMENT_NONE;
    size_t skipped_len = 0;
    for (size_t i = 0; i < text.len; i++) {
        char byte = text.data[i];
        if (state || byte == '/' || text_starts_with(text_skip(text, i), TEXT("```"))) {
            if (!json_comment_advance(&state, byte))
                break;
        } else if (!byte_is_blank(byte) && byte != '\n' && byte != '\r') {
            break;
        }
        skipped_len = state <= COMMENT_LINE ? i + 1 : skipped_len;
    }
    return text_skip(text, skipped_len);
}
