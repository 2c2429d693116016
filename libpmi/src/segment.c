#include "segment.h"

#include <string.h>

enum { HEADER_SIZE = 16, SLOT_SIZE = 8, RECORD_HEADER_SIZE = 8 };

static uint32_t number_at(const char *at)
{
    const unsigned char *bytes = (const unsigned char *)at;
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

bool segment_open(struct segment *segment, const char *bytes, size_t length)
{
    if (length < HEADER_SIZE || memcmp(bytes, "MUSTERKV", 8) != 0 || number_at(bytes + 8) != SNAPSHOT_VERSION)
        return false;
    uint32_t slots = number_at(bytes + 12);
    if (slots == 0 || (slots & (slots - 1)) != 0 || slots > (length - HEADER_SIZE) / SLOT_SIZE)
        return false;
    *segment = (struct segment){bytes, length, slots};
    return true;
}

struct text segment_get(const struct segment *segment, const char *key)
{
    size_t key_length = strlen(key);
    uint32_t hash = hash_bytes(key, key_length);
    for (uint32_t probe = 0; probe < segment->slots; probe++) {
        const char *slot = segment->bytes + HEADER_SIZE + (size_t)((hash + probe) & (segment->slots - 1)) * SLOT_SIZE;
        size_t offset = number_at(slot + 4);
        if (offset == 0 || offset > segment->length - RECORD_HEADER_SIZE)
            break;
        if (number_at(slot) != hash)
            continue;
        const char *record = segment->bytes + offset, *content = record + RECORD_HEADER_SIZE;
        size_t room = segment->length - offset - RECORD_HEADER_SIZE, value_length = number_at(record + 4);
        bool fits = key_length <= room && value_length <= room - key_length;
        if (fits && number_at(record) == key_length && memcmp(content, key, key_length) == 0)
            return (struct text){.bytes = content + key_length, .length = value_length};
    }
    return (struct text){0};
}
