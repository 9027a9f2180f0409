#include "bus/link/mirror.h"

#include "protocol/translate.h"

struct image {
    struct slice identity; /* the key, counted, and the arguments */
    uint32_t originals;
    bool is_bound;
    struct link changed;
};

/* How many more links a binding may cross, this one included. It goes as far up as messages may come down,
 * and never back to where it has been. */
static int64_t hops_left(const struct mirror *mirror, struct slice arguments)
{
    struct slice trail = trail_find(arguments, TRAIL_OF_BINDING);
    struct input stops = input_of(trail);
    struct field last, hops;
    if (!fields_next_item(&stops, &last))
        return mirror->max_hops;
    if (last.kind != FIELD_TABLE || !fields_find(last.bytes, SLICE("hops"), &hops) ||
        hops.kind != FIELD_INTEGER || hops.integer < 1 || trail_passes(trail, mirror->there))
        return 0;
    return min_i64(hops.integer - 1, mirror->max_hops);
}

/* A key that AMQP cannot say is widened: the exchange here sorts out what comes. */
static void put_key(struct buffer *out, const struct binding *binding)
{
    struct slice key = binding_key(binding);
    bool is_sayable = key.length <= AMQP_STRING_MAX && slice_is_utf8(key);
    buffer_counted(out, is_sayable ? key : SLICE("#"));
    if (!is_sayable || !binding->slashed_key)
        return;
    uint8_t *dotted = out->data + out->length - key.length;
    translate_separators(dotted, key);
    for (size_t i = 0; i < key.length; i++)
        dotted[i] = dotted[i] == '+' ? '*' : dotted[i];
}

static void put_arguments(struct buffer *out, const struct mirror *mirror, const struct binding *binding,
                          int64_t hops)
{
    struct buffer stop = {0};
    trail_put_stop(&stop, mirror->here);
    fields_add_text(&stop, "exchange", binding->source->name);
    fields_put_name(&stop, SLICE("hops"));
    buffer_u8(&stop, 's'); /* older releases of RabbitMQ read no other width */
    buffer_be16(&stop, (uint16_t)hops);
    trail_extend(out, binding_arguments(binding), TRAIL_OF_BINDING, buffer_slice(&stop));
    buffer_free(&stop);
}

static void image_free(struct image *image)
{
    link_remove(&image->changed);
    slice_free(&image->identity);
    free(image);
}

static void forget_if_unused(struct mirror *mirror, struct image *image)
{
    if (image->originals || image->is_bound)
        return;
    map_remove(&mirror->images, &image->identity);
    image_free(image);
}

void mirror_note(struct mirror *mirror, const struct binding *binding, bool added)
{
    int64_t hops = hops_left(mirror, binding_arguments(binding));
    if (!hops)
        return;
    struct buffer identity = {0};
    put_key(&identity, binding);
    put_arguments(&identity, mirror, binding, hops);
    struct image *image = map_find(&mirror->images, buffer_slice(&identity), struct image, identity);
    if (!image) {
        image = memory_new(struct image);
        image->identity = slice_copy(buffer_slice(&identity));
        map_add(&mirror->images, &image->identity);
    }
    buffer_free(&identity);
    image->originals += added ? 1 : -1;
    list_include(&mirror->changed, &image->changed);
    forget_if_unused(mirror, image);
}

void mirror_fill(struct mirror *mirror, const struct exchange *federated)
{
    mirror->images.seed = federated->vhost->broker->hash_seed;
    list_init(&mirror->changed);
    list_each (binding, &federated->bindings, struct binding, in_source)
        mirror_note(mirror, binding, true);
}

void mirror_clear(struct mirror *mirror)
{
    struct slice *identity;
    map_each (identity, &mirror->images)
        image_free(container_of(identity, struct image, identity));
    map_free(&mirror->images);
}

static void send_image(const struct mirror *mirror, struct image *image, struct site *site,
                       struct slice collector)
{
    struct input in = input_of(image->identity);
    struct binding_declaration binding = {mirror->exchange, collector, .to_exchange = true};
    binding.key = input_counted(&in);
    binding.arguments = input_rest(&in);
    image->is_bound = image->originals > 0;
    (image->is_bound ? site_bind : site_unbind)(site, binding);
}

void mirror_send_all(struct mirror *mirror, struct site *site, struct slice collector)
{
    struct slice *identity;
    map_each (identity, &mirror->images)
        send_image(mirror, container_of(identity, struct image, identity), site, collector);
}

void mirror_send_changes(struct mirror *mirror, struct site *site, struct slice collector)
{
    for (struct image *image; (image = list_pop(&mirror->changed, struct image, changed));) {
        if (image->is_bound != (image->originals > 0))
            send_image(mirror, image, site, collector);
        forget_if_unused(mirror, image);
    }
}
