#include "image/dwarf/split_files.h"

#include "base/text.h"
#include "image/dwarf/encoding.h"
#include "image/dwarf/package.h"
#include "image/dwarf/repairs.h"

#include <errno.h>
#include <string.h>

struct open_package {
    struct elf_image *image;
    const char *path;
    struct package *package;
};

struct split_files {
    bool has_packages;
    struct {
        VECTOR_OF(struct open_package);
    } packages;
    const char *package_problem;
    struct {
        VECTOR_OF(Dwarf *);
    } joined;
    /* With link-time optimisation, one .dwo can have all of a program's units. They share one copy. */
    struct split_copy shared;
    const char *shared_name;
    struct arena *arena;
};

static void *begin_files(__attribute__((unused)) struct elf_image *image, struct arena *arena)
{
    struct split_files *files = ARENA_NEW(arena, struct split_files);
    files->arena = arena;
    files->shared.descriptor = -1;
    return files;
}

static void end_files(void *table)
{
    struct split_files *files = table;
    descriptor_close(&files->shared.descriptor);
    VECTOR_EACH(dwarf, &files->joined)
        dwarf_sections_end(*dwarf);
    VECTOR_EACH(open, &files->packages)
        elf_image_close(open->image);
}

/* Frees the error. */
static const char *explain(struct arena *arena, const char *path, struct error *error)
{
    const char *sentence = error->number == ESTALE ? arena_format(arena, "%s does not match, and is not used", path)
                                                   : arena_format(arena, "in %s, %s", path, error->message);
    error_free(error);
    return sentence;
}

static void add_path(struct arena *arena, struct strings *paths, const char *directory, const char *name)
{
    const char *path = *name == '/' ? name : arena_format(arena, "%s/%s", directory, name);
    VECTOR_EACH(known, paths)
        if (string_equals(*known, path))
            return;
    VECTOR_PUSH(arena, paths, path);
}

static void add_usual_paths(const struct debug_file *debug, const char *name, struct arena *arena,
                            struct strings *paths)
{
    add_path(arena, paths, debug->directory, name);
    add_path(arena, paths, debug->dwarf_directory, name);
    add_path(arena, paths, arena_format(arena, "%s/.debug", debug->directory), name);
    add_path(arena, paths, arena_format(arena, DEBUG_DIRECTORY "%s", debug->directory), name);
    add_path(arena, paths, DEBUG_DIRECTORY, name);
}

static void open_packages(struct split_files *files, struct debug_file *debug)
{
    struct arena *arena = files->arena;
    struct debug_candidates candidates = {0};
    add_usual_paths(debug, arena_format(arena, "%s.dwp", debug->name), arena, &candidates.paths);
    if (debug->path && *debug->path == '/')
        VECTOR_PUSH(arena, &candidates.paths, arena_format(arena, "%s.dwp", debug->path));
    for (struct open_package open = {0}; (open.image = debug_file_open_next(debug, &candidates));) {
        open.path = candidates.path;
        struct error *error = package_open(open.image, arena, &open.package);
        if (error) {
            candidates.problem = explain(arena, open.path, error);
            elf_image_close(open.image);
        } else {
            VECTOR_PUSH(arena, &files->packages, open);
        }
    }
    files->package_problem = candidates.problem;
    files->has_packages = true;
}

struct load {
    struct split_files *files;
    struct debug_file *debug;
    const struct skeleton *skeleton;
    const char *problem; /* with a file that is there */
    struct joined_unit *out;
    struct arena *temporary;
};

static struct error *join(struct load *load, struct split_copy *copy)
{
    TRY(skeleton_join(load->skeleton, debug_file_sections(load->debug), copy, load->files->arena, load->out));
    VECTOR_PUSH(load->files->arena, &load->files->joined, load->out->dwarf);
    return NULL;
}

static bool has_several_units(const struct section_bytes *section)
{
    struct cursor units = cursor_over(section->bytes, section->size);
    return unit_header_read(&units, &(struct unit_header){0}) && units.left;
}

static struct error *copy_and_join(struct load *load, struct dwarf_sections *split)
{
    if (!split->of[SECTION_INFO].size)
        return error_new("there is no .debug_info.dwo");
    if (load->skeleton->version < 4)
        TRY(repair_forms(split, load->temporary));
    struct split_copy copy;
    TRY(split_copy_make(split, &copy));
    struct error *error = join(load, &copy);
    struct split_files *files = load->files;
    if (!error && has_several_units(&split->of[SECTION_INFO])) {
        descriptor_close(&files->shared.descriptor);
        files->shared = copy;
        files->shared_name = load->skeleton->file;
    } else {
        descriptor_close(&copy.descriptor);
    }
    return error;
}

static bool load_from_shared(struct load *load)
{
    const char *name = load->files->shared_name;
    if (!name || !string_equals(name, load->skeleton->file))
        return false;
    struct error *error = join(load, &load->files->shared);
    error_free(error);
    return !error;
}

static bool load_from_packages(struct load *load)
{
    load->problem = load->files->package_problem;
    VECTOR_EACH(open, &load->files->packages) {
        struct dwarf_sections split;
        struct error *error = package_has_unit(open->package, load->skeleton->id) ? NULL : error_bare(ESTALE);
        error = error ?: package_extract(open->package, load->skeleton->id, load->temporary, &split);
        error = error ?: copy_and_join(load, &split);
        if (!error)
            return true;
        load->problem = explain(load->temporary, open->path, error);
    }
    return false;
}

/* First where the compiler left it. A directory that is relative was made so for a build that can be moved. */
static struct strings paths_of_file(const struct load *load)
{
    struct arena *arena = load->temporary;
    const char *name = load->skeleton->file;
    const char *directory = load->skeleton->directory ?: ".";
    struct strings paths = {0};
    if (*directory != '/')
        directory = arena_format(arena, "%s/%s", load->debug->directory, directory);
    add_path(arena, &paths, directory, name);
    add_usual_paths(load->debug, name, arena, &paths);
    add_usual_paths(load->debug, basename(name), arena, &paths);
    return paths;
}

static bool load_from_file(struct load *load)
{
    struct debug_candidates candidates = {paths_of_file(load)};
    for (struct elf_image *image = NULL; (image = debug_file_open_next(load->debug, &candidates));) {
        struct dwarf_sections split;
        struct error *error = dwarf_sections_read(image, true, load->temporary, &split) ?: copy_and_join(load, &split);
        elf_image_close(image);
        if (!error)
            return true;
        candidates.problem = explain(load->temporary, candidates.path, error);
    }
    load->problem = candidates.problem ?: load->problem;
    if (!load->problem)
        load->problem = arena_format(load->temporary, "%s is missing, and there is no %s.dwp", *candidates.paths.items,
                                     load->debug->name);
    return false;
}

struct error *split_unit_load(struct debug_file *debug, const struct skeleton *skeleton, struct joined_unit *out)
{
    static const struct elf_table kind = {begin_files, end_files};
    SCOPED(arena_free) struct arena temporary = {0};
    struct load load = {elf_image_table(debug->image, &kind), debug, skeleton, NULL, out, &temporary};
    if (!load.files->has_packages)
        open_packages(load.files, debug);
    if (load_from_shared(&load) || load_from_packages(&load) || load_from_file(&load))
        return NULL;
    return error_new("its split DWARF cannot be read: %s", load.problem);
}
