/* The cipher, and what blocks make of it. */
#include <isa-l/crc.h>
#include <stdio.h>

#include "base/memory.h"
#include "store/block.h"
#include "store/key.h"
#include "unit.h"

static struct key *key_of(uint8_t byte, struct random random)
{
    uint8_t secret[KEY_SIZE];
    memset(secret, byte, sizeof secret);
    return key_create(secret, "key", random);
}

/* "ABCDEFGH", "IJKLMNOP", and so on. */
static uint64_t next_letters(struct random *random)
{
    return 0x4847464544434241U + 0x0808080808080808U * random->state++;
}

static void the_cipher_gives_the_vectors_of_its_specification(UNUSED void **state)
{
    static const struct {
        uint8_t key;
        const char *context, *sealed;
    } vectors[] = {
        {1, "", "ce546ef63c9cc60765923609b33a9a1974e96e52daf2fcf7075e2271"},
        {3, "c2sp.org/XAES-256-GCM", "986ec1832593df5443a179437fd083bf3fdb41abd740a21f71eb769d"},
    };
    for (size_t i = 0; i < count_of(vectors); i++) {
        struct key *key = key_of(vectors[i].key, (struct random){.next = next_letters});
        struct slice plain = SLICE("XAES-256-GCM"), context = slice_of_string(vectors[i].context);
        uint8_t sealed[12 + KEY_TAG_SIZE];
        struct seal seal = key_seal(key, context, plain, sealed);
        memcpy(sealed + plain.length, seal.tag, KEY_TAG_SIZE);
        char text[2 * sizeof sealed + 1];
        for (size_t at = 0; at < sizeof sealed; at++)
            snprintf(text + 2 * at, 3, "%02x", sealed[at]);
        assert_string_equal(text, vectors[i].sealed);
        assert_true(key_unseal(key, &seal, context, sealed, plain.length));
        assert_slice_equal(slice_of(sealed, plain.length), plain);
        key_free(key);
    }
}

/* A disk with one file. */
struct memory_disk {
    struct disk disk;
    uint8_t bytes[3 * BLOCK_SIZE_MAX];
};

static int64_t read_memory(struct disk *disk, UNUSED int file, void *bytes, size_t length, uint64_t offset)
{
    struct memory_disk *memory = container_of(disk, struct memory_disk, disk);
    length = min_u64(length, sizeof memory->bytes - offset);
    memcpy(bytes, memory->bytes + offset, length);
    return (int64_t)length;
}

static int write_memory(struct disk *disk, UNUSED int file, struct slice bytes, uint64_t offset)
{
    slice_put(container_of(disk, struct memory_disk, disk)->bytes + offset, bytes);
    return 0;
}

enum { SALT = 77 };

static struct memory_disk *disk_with(struct key *key, struct slice record)
{
    static const struct disk_ops operations = {.read = read_memory, .write = write_memory};
    struct memory_disk *memory = memory_new(struct memory_disk);
    memory->disk = (struct disk){&operations, "memory", key};
    struct block_cursor at = {.disk = &memory->disk, .salt = SALT};
    struct buffer scratch = {0};
    assert_int_equal(block_write_record(&at, (struct block_label){.position = 5}, record, &scratch), 0);
    assert_int_equal(at.offset, block_record_size(record.length));
    buffer_free(&scratch);
    return memory;
}

static int read_back(struct memory_disk *memory, struct key *key, uint64_t offset, struct slice expected)
{
    memory->disk.key = key;
    struct block_cursor at = {.disk = &memory->disk, .salt = SALT, .offset = offset};
    struct block_label label;
    struct buffer record = {0};
    int result = block_read_record(&at, &label, &record);
    if (result == 0)
        assert_slice_equal(buffer_slice(&record), expected);
    buffer_free(&record);
    return result;
}

static void records_of_any_size_come_back(UNUSED void **state)
{
    static const size_t sizes[] = {0, 1, 16, BLOCK_PAYLOAD_MAX, BLOCK_PAYLOAD_MAX + 1, 2 * BLOCK_SIZE_MAX};
    struct key *key = key_of(1, random_seeded(1));
    uint8_t *bytes = memory_zeroed(2 * BLOCK_SIZE_MAX);
    for (size_t i = 0; i < count_of(sizes); i++) {
        struct memory_disk *memory = disk_with(key, slice_of(bytes, sizes[i]));
        assert_int_equal(read_back(memory, key, 0, slice_of(bytes, sizes[i])), 0);
        free(memory);
    }
    free(bytes);
    key_free(key);
}

static void a_torn_block_is_told_from_a_wrong_key(UNUSED void **state)
{
    struct slice record = SLICE("a secret");
    struct key *key = key_of(1, random_seeded(1)), *other = key_of(2, random_seeded(2));
    struct memory_disk *sealed = disk_with(key, record), *plain = disk_with(NULL, record);
    assert_int_equal(read_back(sealed, other, 0, record), BLOCK_OTHER_KEY);
    assert_int_equal(read_back(sealed, NULL, 0, record), BLOCK_NEEDS_KEY);
    assert_int_equal(read_back(plain, key, 0, record), BLOCK_NOT_SEALED);
    for (size_t i = 0; i < block_record_size(record.length); i++) {
        sealed->bytes[i] ^= 1;
        assert_int_equal(read_back(sealed, key, 0, record), -EBADMSG);
        assert_int_equal(read_back(sealed, other, 0, record), -EBADMSG);
        sealed->bytes[i] ^= 1;
    }
    free(sealed);
    free(plain);
    key_free(key);
    key_free(other);
}

static void mend_checksum(uint8_t *block, size_t size, uint64_t salt)
{
    uint8_t salt_bytes[sizeof salt];
    put_le64(salt_bytes, salt);
    put_le32(block, ~crc32_iscsi(block + 4, (int)size - 4, crc32_iscsi(salt_bytes, sizeof salt, ~0U)));
}

static void a_block_cannot_be_altered_or_moved(UNUSED void **state)
{
    enum { FLAGS = 8, KEY_ID = 40, NONCE = 48 };
    struct slice record = SLICE("a secret");
    struct key *key = key_of(1, random_seeded(1));
    struct memory_disk *memory = disk_with(key, record);
    uint8_t *block = memory->bytes;
    size_t size = block_record_size(record.length);
    for (size_t i = FLAGS; i < size; i++) {
        block[i] ^= 1;
        mend_checksum(block, size, SALT);
        assert_int_equal(read_back(memory, key, 0, record),
                         i >= KEY_ID && i < NONCE ? BLOCK_OTHER_KEY : BLOCK_FORGED);
        block[i] ^= 1;
    }
    mend_checksum(block, size, SALT);
    assert_int_equal(read_back(memory, key, 0, record), 0);
    memcpy(block + size, block, size);
    assert_int_equal(read_back(memory, key, size, record), BLOCK_FORGED);

    mend_checksum(block, size, SALT + 1);
    struct block_cursor in_another_file = {.disk = &memory->disk, .salt = SALT + 1};
    struct block_label label;
    struct buffer payload = {0};
    assert_int_equal(block_read_record(&in_another_file, &label, &payload), BLOCK_FORGED);
    buffer_free(&payload);
    free(memory);
    key_free(key);
}

static void a_record_is_found_at_any_offset_behind_damage(UNUSED void **state)
{
    enum { WINDOW = 64 * BLOCK_ALIGNMENT };
    static const uint64_t offsets[] = {
        1,      4095,          WINDOW - BLOCK_HEADER_SIZE, WINDOW - BLOCK_HEADER_SIZE + 1, WINDOW - 1,
        WINDOW, 2 * WINDOW + 3};
    struct key *key = key_of(1, random_seeded(1));
    for (size_t i = 0; i < count_of(offsets); i++) {
        struct memory_disk *memory = disk_with(i % 2 ? key : NULL, SLICE("x"));
        struct block_cursor at = {.disk = &memory->disk, .salt = SALT, .offset = offsets[i]};
        struct buffer scratch = {0};
        block_write_record(&at, (struct block_label){0}, SLICE("found"), &scratch);
        memory->bytes[0] ^= 1;
        at.offset = 0;
        assert_int_equal(block_find_record(&at), 1);
        assert_int_equal(at.offset, offsets[i]);
        at.offset++;
        assert_int_equal(block_find_record(&at), 0);
        buffer_free(&scratch);
        free(memory);
    }
    key_free(key);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cipher_gives_the_vectors_of_its_specification),
        cmocka_unit_test(records_of_any_size_come_back),
        cmocka_unit_test(a_torn_block_is_told_from_a_wrong_key),
        cmocka_unit_test(a_block_cannot_be_altered_or_moved),
        cmocka_unit_test(a_record_is_found_at_any_offset_behind_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
