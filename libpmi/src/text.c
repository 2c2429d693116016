#include "text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "codes.h"

struct text text_borrow(const char *string)
{
    return (struct text){.bytes = string, .length = string ? strlen(string) : 0};
}

void text_free(struct text *text)
{
    free(text->owner);
    *text = (struct text){0};
}

int text_copy(struct text text, char *buffer, int size)
{
    if (size <= 0 || text.length >= (size_t)size)
        return PMI_ERR_INVALID_LENGTH;
    if (memchr(text.bytes, '\0', text.length)) /* The caller would take it for the end. */
        return PMI_FAIL;
    memcpy(buffer, text.bytes, text.length);
    buffer[text.length] = '\0';
    return PMI_SUCCESS;
}

bool same(const char *string, const char *other)
{
    return string && other && strcmp(string, other) == 0;
}

uint32_t hash_bytes(const char *bytes, size_t length)
{
    uint32_t hash = 2166136261u;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)bytes[i]) * 16777619u;
    return hash;
}

bool scan_int(const char **cursor, int *number)
{
    bool negative = **cursor == '-';
    const char *digits = *cursor + negative, *end = digits;
    long long magnitude = 0;
    for (; *end >= '0' && *end <= '9'; end++) {
        magnitude = magnitude * 10 + (*end - '0');
        if (magnitude > (long long)INT_MAX + negative)
            return false;
    }
    if (end == digits)
        return false;
    *number = (int)(negative ? -magnitude : magnitude);
    *cursor = end;
    return true;
}

bool parse_int(const char *string, int *number)
{
    int read;
    if (!string || !scan_int(&string, &read) || *string)
        return false;
    *number = read;
    return true;
}
