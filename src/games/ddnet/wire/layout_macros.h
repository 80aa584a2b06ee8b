/* Shorthand for the tables of layouts, and for nothing else. */
#pragma once

/* clang-format off */
#define INT(name) { name, DDNET_FIELD_INT }
#define CRC(name) { name, DDNET_FIELD_CRC }
#define STRING(name) { name, DDNET_FIELD_STRING }
#define TEXT(name) { name, DDNET_FIELD_TEXT }
#define SECRET(name) { name, DDNET_FIELD_SECRET }
#define UUID(name) { name, DDNET_FIELD_UUID }
#define SHA256(name) { name, DDNET_FIELD_SHA256 }
#define INTS(name) { name, DDNET_FIELD_INTS }
/* clang-format on */
