/* Structs, arrays and other objects, printed by their types. */
#pragma once

#include "output/json/json.h"
#include "output/printer.h"

/* What print() shows: the value at `address`, with its types, without the members that are zero. `value` has its
 * first bytes, of which printsize are used; dots stand for the rest. */
void render_typed(struct printer *printer, uint64_t address, const struct value *value);

/* The same for a whole object of the kernel's, with no margin. Characters are strings, and pointers have symbols. */
void render_object(struct printer *printer, uint64_t address, const struct type *type, const uint8_t *bytes);
/* The same without an address. */
void render_value(struct printer *printer, const struct type *type, const uint8_t *bytes);
/* Every member, zero or not. */
void render_object_json(struct json *json, const char *key, const struct type *type, const uint8_t *bytes);
