/* If the module calls the function itself, the loader has left the answer in a slot of its GOT. Otherwise, under lazy
 * binding, the resolver may not have run yet. Then it is interpreted. */
#include "target/symbols/ifunc.h"

#include "image/elf/elf_image.h"
#include "target/symbols/ifunc_resolver.h"

uint64_t ifunc_resolve(struct space *space, const struct module *module, uint64_t resolver)
{
    uint64_t slot = elf_image_resolver_slot(module->image, resolver);
    if (!slot)
        return ifunc_resolver_interpret(space, module, resolver);

    /* A slot that is still as the file has it belongs to a process that has not yet set itself up. */
    uint64_t initial = 0;
    uint64_t answer = 0;
    elf_image_read(module->image, slot, &initial, sizeof initial);
    error_free(space_read(space, slot + module->bias, &answer, sizeof answer));
    return answer == initial ? 0 : answer;
}
