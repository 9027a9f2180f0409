#include "protocol/translate.h"

uint8_t *translate_separators(uint8_t *to, struct slice key)
{
    for (size_t i = 0; i < key.length; i++)
        to[i] = key.data[i] == '/' ? '.' : key.data[i] == '.' ? '/' : key.data[i];
    return to + key.length;
}

bool translate_value(const struct field *field, struct digits *digits, struct slice *text)
{
    switch (field->kind) {
    case FIELD_TEXT:
    case FIELD_BYTES:
        *text = field->bytes;
        return true;
    case FIELD_BOOLEAN:
        *text = field->integer ? SLICE("true") : SLICE("false");
        return true;
    case FIELD_INTEGER:
    case FIELD_TIME:
        *text = text_of_integer(digits, field->integer);
        return true;
    case FIELD_REAL:
        *text = text_of_real(digits, field->real);
        return true;
    case FIELD_VOID:
    case FIELD_ARRAY:
    case FIELD_TABLE:
        break;
    }
    return false;
}
