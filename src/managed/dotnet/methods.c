#include "managed/dotnet/methods.h"

#include "managed/dotnet/assemblies.h"
#include "managed/dotnet/code_map.h"

struct method {
    const char *name; /* or NULL */
    struct assembly *assembly;
    uint32_t token; /* or 0, for one that was made as the program ran */
};

/* What the helper has read by the end of this holds for all of the method's code. */
static struct method read_method(struct dotnet *dotnet, uint64_t site, uint64_t address, bool lasts)
{
    dac_forget(dotnet->dac);
    struct dac_method_data data;
    if ((!address && !DAC_ASK(dotnet->dac, DAC_METHOD_AT, {site}, DAC_OUT(&address))) ||
        !DAC_ASK(dotnet->dac, DAC_METHOD_DATA, {address}, {0}, DAC_OUT(&data), {0}, {0}, {0}))
        return (struct method){0};
    struct assembly *assembly = lasts ? assembly_at(dotnet, data.module) : assembly_now_at(dotnet, data.module);
    struct arena *arena = lasts ? dotnet->arena : &dotnet->snapshot->arena;
    /* Without its metadata, the library names a method after its assembly. */
    bool has_name = data.is_dynamic || assembly->module.is_emitted || assembly->metadata.tables;
    char *name = has_name ? dotnet_ask_name(dotnet, DAC_METHOD_NAME, address, arena) : NULL;
    return (struct method){name ? dotnet_tidy_name(name) : NULL, assembly, data.is_dynamic ? 0 : token_row(data.token)};
}

/* Code that may be unloaded is named anew each time, in the snapshot's arena, since other code may take its place. */
static struct method method_at(struct dotnet *dotnet, uint64_t site, uint64_t address)
{
    struct dotnet_search found = code_map_search(dotnet->snapshot, dotnet->code_map, site);
    if (found.kind < DOTNET_JITTED && !address)
        return (struct method){0};
    if (found.kind < DOTNET_JITTED || found.may_be_unloaded)
        return read_method(dotnet, site, address ?: found.method, false);
    const struct method *known = table_find(&dotnet->methods, &found.start, sizeof found.start);
    if (known)
        return *known;
    struct method method = read_method(dotnet, site, address ?: found.method, true);
    if (method.name)
        *table_slot(&dotnet->methods, dotnet->arena, &found.start, sizeof found.start) =
            arena_copy(dotnet->arena, &method, sizeof method);
    return method;
}

struct managed_frame method_frame_at(struct dotnet *dotnet, uint64_t site, uint64_t address)
{
    struct method method = method_at(dotnet, site, address);
    struct managed_frame frame = {method.name, .is_library = !method.token || method.assembly->is_library};
    struct portable_pdb *pdb = method.name && method.token ? assembly_pdb(dotnet, method.assembly) : NULL;
    if (!pdb)
        return frame;
    uint32_t offset = 0;
    if (!DAC_ASK(dotnet->dac, DAC_IL_OFFSET, {site}, DAC_OUT(&offset)))
        offset = DAC_IL_UNMAPPED;
    /* An epilogue's mark is above every offset, and so gives the last line. */
    struct source_line source = portable_pdb_line(pdb, method.token, offset >= DAC_IL_PROLOGUE ? 0 : offset);
    frame.file = source.file;
    frame.line = offset == DAC_IL_UNMAPPED ? 0 : source.line;
    return frame;
}

const char *method_name_at(struct dotnet *dotnet, uint64_t site)
{
    return method_at(dotnet, site, 0).name;
}
