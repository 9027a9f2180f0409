/* Splits the text of a selector into tokens. The first error sticks, and every token after it is the end. */
#pragma once

#include "base/error.h"
#include "core/selector/value.h"

enum token_kind {
    TOKEN_END,
    TOKEN_LITERAL,
    TOKEN_NAME,     /* plain or in double quotes; the value is its text */
    TOKEN_KEYWORD,  /* any but TRUE and FALSE, which are literals */
    TOKEN_OPERATOR, /* a comparison or arithmetic */
    TOKEN_PUNCTUATION,
};

struct token {
    enum token_kind kind;
    struct slice source; /* as it was written */
    struct value value;
    enum value_operation operation;
};

/* Set the first three members, zero the rest and call lexer_advance. */
struct lexer {
    struct slice text;
    uint8_t *storage; /* for the text of values, which takes no more than `text` does */
    struct error *error;
    size_t offset;
    bool failed;
    struct token token;
};

void lexer_advance(struct lexer *lexer);

/* Advances past a keyword, in any case, or a sign, if that is the token. */
bool lexer_accept(struct lexer *lexer, const char *spelling);

/* Records the error, unless there is one already. `where` is a part of the text. */
void lexer_fail(struct lexer *lexer, struct slice where, const char *format, ...) PRINTF_LIKE(3);

/* Fails with "expected ..., found ...". */
void lexer_fail_expecting(struct lexer *lexer, const char *expected);
