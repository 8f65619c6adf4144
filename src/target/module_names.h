/* What is known of a module beyond its file's own symbols. Whatever is damaged or does not match is
 * left out, and the user is told once. */
#pragma once

#include "image/elf_symbols.h"
#include "image/source.h"
#include "target/space.h"

/* Reads no DWARF, and tells nobody of problems. NULL for a module without an image. */
struct debug_file *module_find_debug_file(const struct module *module);

/* The rest need a module that has an image. */

/* For a stripped file, first adds the symbols of its debug file, or failing that of its MiniDebugInfo. From then on
 * elf_symbols_of() and its kin know them too. */
const struct elf_symbols *module_symbols(const struct module *module, const struct warner *warner);

/* With its DWARF read, if it has any. Never NULL. */
struct debug_file *module_debug_file(const struct module *module, const struct warner *warner);

/* As source_frames_at(). The address is the file's own. */
const struct source_frames *module_source(const struct module *module, uint64_t address, const struct warner *warner);
