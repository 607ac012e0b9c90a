#pragma once

#include "compiler.h"

// Asks for untouched memory to be backed by huge pages: one fault for 2 MiB instead of 512. It is
// only advice, and changes no byte.
void advise_huge_pages(uint8_t *bytes, size_t length);
