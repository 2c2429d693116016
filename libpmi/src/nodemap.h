/* This parser reads PMI_process_mapping, with the grammar of the Go package pmi/nodemap. It is safe on any text, and does
 * no I/O. */
#pragma once

#include <stdbool.h>

/* Gives each of size ranks a number that it shares with the ranks on its node. */
bool nodemap_parse(const char *mapping, unsigned nodes[], int size);
