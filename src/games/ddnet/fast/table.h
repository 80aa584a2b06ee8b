#pragma once

/* Writes a struct ddnet_fast_table over zeros. */
void ddnet_fast_table_fill(void *memory);
