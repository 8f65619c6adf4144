/* An optimised build has about a hundred copies of the allocator's fast path, and no symbol for any. Each either
 * takes a block from a pool, or calls the one function that starts a new pool. So the calls tell how many there must
 * be. */
#include "managed/python/block_sites.h"

#include "arch/pool_code.h"
#include "managed/python/interpreter_file.h"

static struct managed_site site_of(const struct pool_step *step, uint64_t function, uint64_t address)
{
    bool takes = step->kind == POOL_TAKES_BLOCK;
    return (struct managed_site){takes ? "python-block" : "python-block-free",
                                 function,
                                 PLACE_INSTRUCTION,
                                 {SITE_REGISTER(step->block), SITE_REGISTER(step->pool)},
                                 address,
                                 takes ? FIRES_AFTER_SKIPS : FIRES_IF_AWAITED};
}

void python_find_block_sites(struct managed_sites *sites)
{
    GElf_Shdr header;
    Elf_Data *code = elf_section_data(elf_image_named_section(sites->image, ".text", &header));
    if (!code || !code->d_buf ||
        !python_describe_file(sites->image, &(struct rt_interpreter){0}, &(const char *){NULL}))
        return;
    struct managed_sites found = {sites->image, sites->arena};
    uint64_t new_pool = 0;
    struct pool_step step;
    for (size_t position = 0; pool_code_next(code->d_buf, code->d_size, &position, &step);) {
        uint64_t address = header.sh_addr + step.offset;
        uint64_t function = sites_owner_of(sites, address);
        if (step.kind != POOL_IS_UNTOUCHED)
            VECTOR_PUSH(sites->arena, &found, site_of(&step, function, address));
        else if (new_pool && new_pool != function)
            return;
        else
            new_pool = function;
    }
    size_t takers = 0;
    size_t givers = 0;
    VECTOR_EACH(site, &found) {
        site->function = site->function == new_pool ? 0 : site->function;
        *(site->fires == FIRES_AFTER_SKIPS ? &takers : &givers) += site->function != 0;
    }
    if (!new_pool || !givers || takers < pool_code_count_calls(code->d_buf, code->d_size, new_pool - header.sh_addr))
        return;
    VECTOR_EACH(site, &found)
        sites_add(sites, *site);
    struct site_argument result = SITE_REGISTER(REGISTER_RESULT);
    sites_add(sites, (struct managed_site){
                         "python-block", new_pool, PLACE_EXITS, {result, result}, .fires = FIRES_AFTER_SKIPS});
}
