#include "core/selector/lexer.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"

enum { NUMBER_LENGTH_MAX = 127, QUOTED_IN_ERROR_MAX = 40 };

static const char *const keywords[] = {"AND", "BETWEEN", "ESCAPE", "IN", "IS", "LIKE", "NOT", "NULL", "OR"};

/* The longer come first. */
static const struct {
    const char *spelling;
    enum value_operation operation;
} signs[] = {
    {"<>", OPERATION_NOT_EQUAL}, {"<=", OPERATION_LESS_OR_EQUAL}, {">=", OPERATION_GREATER_OR_EQUAL},
    {"=", OPERATION_EQUAL},      {"<", OPERATION_LESS},           {">", OPERATION_GREATER},
    {"+", OPERATION_ADD},        {"-", OPERATION_SUBTRACT},       {"*", OPERATION_MULTIPLY},
    {"/", OPERATION_DIVIDE},     {"%", OPERATION_REMAINDER},      {"(", OPERATION_NONE},
    {")", OPERATION_NONE},       {",", OPERATION_NONE},           {".", OPERATION_NONE},
    {"[", OPERATION_NONE},       {"]", OPERATION_NONE},
};

/* What other languages have, and what to write here. */
static const struct {
    const char *foreign, *native;
} mistakes[] = {{"==", "="}, {"!=", "<>"}, {"&&", "AND"}, {"||", "OR"}, {"!", "NOT"}};

void lexer_fail(struct lexer *lexer, struct slice where, const char *format, ...)
{
    if (lexer->failed)
        return;
    size_t position =
        1 + text_count_characters(slice_of(lexer->text.data, (size_t)(where.data - lexer->text.data)));
    char reason[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    error_format(lexer->error, ERROR_INVALID, "invalid selector at position %zu: %s", position, reason);
    lexer->failed = true;
    lexer->token = (struct token){.kind = TOKEN_END, .source = where};
}

void lexer_fail_expecting(struct lexer *lexer, const char *expected)
{
    struct slice found = lexer->token.source;
    if (lexer->token.kind == TOKEN_END) {
        lexer_fail(lexer, found, "expected %s, found the end", expected);
        return;
    }
    found = text_beginning(found, QUOTED_IN_ERROR_MAX);
    lexer_fail(lexer, found, "expected %s, found %.*s", expected, SLICE_ARGS(found));
}

static struct slice rest_of(const struct lexer *lexer)
{
    return slice_after(lexer->text, lexer->offset);
}

/* 0 past the end. */
static uint8_t peek(const struct lexer *lexer, size_t ahead)
{
    return lexer->offset + ahead < lexer->text.length ? lexer->text.data[lexer->offset + ahead] : 0;
}

/* Makes a token of the next `length` bytes. */
static void take(struct lexer *lexer, enum token_kind kind, size_t length, struct value value)
{
    lexer->token = (struct token){kind, slice_of(rest_of(lexer).data, length), value, OPERATION_NONE};
    lexer->offset += length;
}

static bool is_name_byte(uint8_t byte)
{
    return isalnum(byte) || byte == '_' || byte == '$' || byte >= 0x80;
}

static bool is_keyword(struct slice word)
{
    for (size_t i = 0; i < count_of(keywords); i++) {
        if (slice_is_any_case(word, keywords[i]))
            return true;
    }
    return false;
}

static void read_word(struct lexer *lexer)
{
    struct slice word = slice_of(rest_of(lexer).data, 0);
    while (is_name_byte(peek(lexer, word.length)))
        word.length++;
    bool names_field = slice_is(lexer->token.source, ".");
    if (!names_field && (slice_is_any_case(word, "TRUE") || slice_is_any_case(word, "FALSE"))) {
        take(lexer, TOKEN_LITERAL, word.length, value_boolean(slice_is_any_case(word, "TRUE")));
    } else if (!names_field && is_keyword(word)) {
        take(lexer, TOKEN_KEYWORD, word.length, (struct value){0});
    } else {
        take(lexer, TOKEN_NAME, word.length, value_text(slice_of(lexer->storage, word.length), false));
        lexer->storage = slice_put(lexer->storage, word);
    }
}

/* Inside, the quote is written twice. */
static void read_quoted(struct lexer *lexer, enum token_kind kind)
{
    struct slice rest = rest_of(lexer);
    uint8_t quote = rest.data[0];
    size_t length = 0;
    for (size_t i = 1; i < rest.length; i++) {
        if (rest.data[i] == quote && peek(lexer, ++i) != quote) {
            take(lexer, kind, i, value_text(slice_of(lexer->storage, length), false));
            lexer->storage += length;
            return;
        }
        lexer->storage[length++] = rest.data[i];
    }
    lexer_fail(lexer, rest, "the quote %c that opens here is not closed", quote);
}

/* As Java writes one: decimal, 0x hexadecimal or 0 octal with an optional L, or floating with an optional F
 * or D. NULL if it is neither, or out of range. */
static struct value parse_number(const char *text)
{
    char *end;
    errno = 0;
    unsigned long long whole = strtoull(text, &end, 0);
    if (end != text && (!*end || strcasecmp(end, "L") == 0)) {
        /* 2^63 is there to be negated, and a real holds it exactly. */
        if (errno || whole > 1ULL << 63)
            return (struct value){0};
        return whole > INT64_MAX ? value_real((double)whole) : value_integer((int64_t)whole);
    }
    double real = strtod(text, &end);
    if (strcasecmp(end, "F") == 0)
        real = strtof(text, NULL);
    else if (*end ? strcasecmp(end, "D") != 0 : !strpbrk(text, ".eE"))
        return (struct value){0};
    return isfinite(real) ? value_real(real) : (struct value){0};
}

static void read_number(struct lexer *lexer)
{
    bool hexadecimal = tolower(peek(lexer, 1)) == 'x';
    char text[NUMBER_LENGTH_MAX + 1];
    size_t length = 0;
    for (uint8_t byte; length < NUMBER_LENGTH_MAX; text[length++] = (char)byte) {
        byte = peek(lexer, length);
        bool in_exponent = !hexadecimal && length && tolower(peek(lexer, length - 1)) == 'e';
        if (!isalnum(byte) && byte != '.' && !(in_exponent && (byte == '+' || byte == '-')))
            break;
    }
    text[length] = '\0';
    struct value value = parse_number(text);
    if (value.kind == VALUE_NULL || length == NUMBER_LENGTH_MAX)
        lexer_fail(lexer, rest_of(lexer), "%s is not a number, or is out of range", text);
    else
        take(lexer, TOKEN_LITERAL, length, value);
}

static void read_sign(struct lexer *lexer)
{
    struct slice rest = rest_of(lexer);
    for (size_t i = 0; i < count_of(mistakes); i++) {
        if (slice_starts_with(rest, slice_of_string(mistakes[i].foreign))) {
            lexer_fail(lexer, rest, "write %s instead of %s", mistakes[i].native, mistakes[i].foreign);
            return;
        }
    }
    for (size_t i = 0; i < count_of(signs); i++) {
        struct slice spelling = slice_of_string(signs[i].spelling);
        if (slice_starts_with(rest, spelling)) {
            take(lexer, signs[i].operation ? TOKEN_OPERATOR : TOKEN_PUNCTUATION, spelling.length,
                 (struct value){0});
            lexer->token.operation = signs[i].operation;
            return;
        }
    }
    lexer_fail(lexer, rest, isprint(rest.data[0]) ? "unexpected character %c" : "unexpected byte %d",
               rest.data[0]);
}

void lexer_advance(struct lexer *lexer)
{
    if (lexer->failed)
        return;
    if (!lexer->offset)
        lexer->offset = lexer->text.length - text_without_mark(lexer->text).length;
    while (isspace(peek(lexer, 0)))
        lexer->offset++;
    uint8_t first = peek(lexer, 0);
    if (lexer->offset == lexer->text.length)
        take(lexer, TOKEN_END, 0, (struct value){0});
    else if (isdigit(first) || (first == '.' && isdigit(peek(lexer, 1)) && lexer->token.kind != TOKEN_NAME))
        read_number(lexer);
    else if (is_name_byte(first))
        read_word(lexer);
    else if (first == '\'' || first == '"')
        read_quoted(lexer, first == '"' ? TOKEN_NAME : TOKEN_LITERAL);
    else
        read_sign(lexer);
}

bool lexer_accept(struct lexer *lexer, const char *spelling)
{
    enum token_kind kind = lexer->token.kind;
    if (kind == TOKEN_END || kind == TOKEN_NAME || !slice_is_any_case(lexer->token.source, spelling))
        return false;
    lexer_advance(lexer);
    return true;
}
