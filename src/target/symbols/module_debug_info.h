/* A module's debug file, its DWARF, and the symbols that they add to those of its own file. Whatever is damaged or does
 * not match is left out, and the user is told once. A `warner` may be NULL, for a caller that reports module_damage()
 * itself. */
#pragma once

#include "image/dwarf/source_lines.h"
#include "image/dwarf/units.h"
#include "image/elf/elf_symbols.h"
#include "target/space.h"

/* Reads no DWARF, and tells nobody of problems. NULL for a module without an image. */
struct debug_file *module_find_debug_file(const struct module *module);

/* The rest need a module that has an image. */

/* For a stripped file, first adds the symbols of its debug file, or failing that of its MiniDebugInfo. From then on
 * elf_symbols_of() and its kin know them too. */
const struct elf_symbols *module_symbols(const struct module *module, const struct warner *warner);

/* The best name for what covers an address, which is the file's own; or NULL. */
const struct elf_symbol *module_symbol_at(const struct module *module, uint64_t address, const struct warner *warner);

/* An image with the symbols of the file alone, whatever has been added to the module's. What must not depend on the
 * debug files at hand, such as a verdict or a signature, looks here. */
struct elf_image *module_bare_image(const struct module *module);

/* Lets the image unwind by its debug file's .debug_frame too. Only with `may_fetch` is debuginfod asked for that. */
void module_find_debug_frame(const struct module *module, bool may_fetch, const struct warner *warner);

/* With its DWARF read, if it has any. Never NULL. */
struct debug_file *module_debug_file(const struct module *module, const struct warner *warner);

/* As dwarf_units_of(). */
const struct dwarf_units *module_units(const struct module *module, const struct warner *warner);

/* As source_frames_at(). The address is the file's own. */
const struct source_frames *module_source(const struct module *module, uint64_t address, const struct warner *warner);

/* As source_index_of(). */
struct source_index *module_source_index(const struct module *module, const struct warner *warner);

/* What has been found damaged so far, in sentences. */
const struct strings *module_damage(const struct module *module);

/* See debug_file_is_awaited(). Until it has come, the module has only its own symbols. */
bool module_awaits_debug_file(const struct module *module);
