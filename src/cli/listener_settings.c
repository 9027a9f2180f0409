#include "cli/listener_settings.h"

#include <ctype.h>
#include <strings.h>

/* Takes the next of some words that commas or blanks separate. It is empty at the end. */
static struct slice next_word(const char **text)
{
    *text += strspn(*text, ", \t");
    struct slice word = slice_of(*text, strcspn(*text, ", \t"));
    *text += word.length;
    return word;
}

static bool parse_port(UNUSED const struct setting *setting, const char *text, void *member,
                       struct error *error)
{
    int64_t number = PORT_OFF;
    if (strcasecmp(text, "off") != 0 &&
        (!slice_to_integer(slice_of_string(text), &number) || number < 1 || number > UINT16_MAX))
        return error_set(error, ERROR_INVALID, "must be from 1 to 65535, or off, not '%s'", text);
    *(uint32_t *)member = (uint32_t)number;
    return true;
}

static void print_port(UNUSED const struct setting *setting, const void *member, FILE *out)
{
    uint32_t number = *(const uint32_t *)member;
    if (number == PORT_OFF)
        fputs("off", out);
    else
        fprintf(out, "%u", number);
}

static bool parse_listeners(UNUSED const struct setting *setting, const char *text, void *member,
                            struct error *error)
{
    bool *chosen = member;
    for (struct slice word; (word = next_word(&text)).length;) {
        bool known = slice_is_any_case(word, "none");
        for (enum port port = 0; port < PORT_COUNT; port++) {
            if (slice_is_any_case(word, "all") || slice_is_any_case(word, port_descriptions[port].name))
                chosen[port] = known = true;
        }
        if (!known)
            return error_set(
                error, ERROR_INVALID,
                "must be all, none, or listeners named as their ports are, such as amqp or mqtts, not '%.*s'",
                SLICE_ARGS(word));
    }
    return true;
}

static void print_listeners(UNUSED const struct setting *setting, const void *member, FILE *out)
{
    const bool *chosen = member;
    size_t count = 0;
    for (enum port port = 0; port < PORT_COUNT; port++) {
        if (chosen[port])
            fprintf(out, "%s%s", count++ ? ", " : "", port_descriptions[port].name);
    }
    if (!count)
        fputs("none", out);
}

static void drop_suffix(struct slice *text, struct slice suffix)
{
    bool found = text->length >= suffix.length &&
                 slice_equal(slice_after(*text, text->length - suffix.length), suffix);
    text->length -= found ? suffix.length : 0;
}

/* Makes it what a browser would send, which has neither a closing slash nor the scheme's usual port. */
static bool normalise_origin(struct slice *origin)
{
    if (slice_is(*origin, "*") || slice_is(*origin, "null"))
        return true;
    drop_suffix(origin, SLICE("/"));
    struct slice rest = *origin;
    struct slice scheme;
    if (!slice_cut(&rest, ':', &scheme) || !scheme.length || !slice_starts_with(rest, SLICE("//")))
        return false;
    if (slice_is_any_case(scheme, "http"))
        drop_suffix(origin, SLICE(":80"));
    if (slice_is_any_case(scheme, "https"))
        drop_suffix(origin, SLICE(":443"));
    rest = slice_after(rest, 2);
    return rest.length && strcspn(slice_chars(rest), "/*?#;'\"") >= rest.length;
}

static bool parse_origins(const struct setting *setting, const char *text, void *member, struct error *error)
{
    char *list = member;
    for (struct slice word; (word = next_word(&text)).length;) {
        struct slice origin = word;
        if (slice_is_any_case(word, "none"))
            continue;
        if (!normalise_origin(&origin))
            return error_set(error, ERROR_INVALID,
                             "must be *, or origins with a scheme and no path or wildcard, such as "
                             "https://example.com:8443, not '%.*s'",
                             SLICE_ARGS(word));
        size_t used = strlen(list);
        size_t room = setting->size - used;
        if ((size_t)snprintf(list + used, room, "%s%.*s", used ? " " : "", SLICE_ARGS(origin)) >= room)
            return error_set(error, ERROR_LIMIT, "must together be shorter than %zu bytes", setting->size);
    }
    return true;
}

static void print_origins(UNUSED const struct setting *setting, const void *member, FILE *out)
{
    fputs(*(const char *)member ? member : "none", out);
}

static bool parse_domain(const struct setting *setting, const char *text, void *member, struct error *error)
{
    char *name = member;
    size_t length = strlen(text);
    if (length >= setting->size || strpbrk(text, " \t@/:'\"<>&") || text[0] == '.' || text[length - 1] == '.')
        return error_set(error, ERROR_INVALID, "must be a domain name, such as chat.example.com, not '%s'",
                         text);
    for (size_t i = 0; i <= length; i++)
        name[i] = (char)tolower((unsigned char)text[i]);
    return true;
}

static void print_domain(UNUSED const struct setting *setting, const void *member, FILE *out)
{
    fputs(member, out);
}

const struct setting_kind setting_domain = {"DOMAIN", parse_domain, print_domain, .is_list = false};
const struct setting_kind setting_port = {"PORT", parse_port, print_port, .is_list = false};
const struct setting_kind setting_listeners = {"LISTENERS", parse_listeners, print_listeners,
                                               .is_list = true};
const struct setting_kind setting_origins = {"ORIGINS", parse_origins, print_origins, .is_list = true};
