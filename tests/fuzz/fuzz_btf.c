/* A guest's BTF, through its check, to an object of each struct in text and in JSON. */
#include "fuzz.h"

#include "image/kernel/btf_check.h"
#include "image/kernel/kallsyms.h"
#include "image/kernel/kernel_image.h"
#include "output/text/typed.h"
#include "types/btf_types.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <string.h>

enum { LARGEST_OBJECT = 256, MOST_OBJECTS = 8 };

static struct symbolic_address no_name(void *context, pid_t process, uint64_t address)
{
    (void)context;
    (void)process;
    return (struct symbolic_address){.offset = address};
}

static void render(const struct type *type)
{
    SCOPED(memory_release) uint8_t *bytes = memory_allocate(larger(type_size(type), 1), 1);
    memset(bytes, 0x1b, type_size(type));
    struct printer printer = {.namer = {no_name}};
    render_object(&printer, 0, type, bytes);
    MUST_HOLD(!strchr(text_string(&printer.text), '\033'));
    render_object_json(&(struct json){&printer.text}, NULL, type, bytes);
    text_free(&printer.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    libbpf_set_print(NULL);
    struct btf *btf = btf__new(bytes, size);
    if (!btf || is_refused(btf_check(btf))) {
        btf__free(btf);
        return 0;
    }
    SCOPED(arena_free) struct arena arena = {0};
    struct btf_types types = {&arena, kernel_image_create_from(kallsyms_create(), btf, (struct module_type_source){0})};
    for (uint32_t id = 1, count = 0; id < btf__type_cnt(btf) && count < MOST_OBJECTS; id++) {
        const struct btf_type *source = btf__type_by_id(btf, id);
        const struct type *type = NULL;
        if (btf_is_struct(source) || btf_is_typedef(source))
            MUST_SUCCEED(btf_types_find(&types, KERNEL_ITSELF, btf_is_struct(source) ? TYPE_STRUCT : TYPE_TYPEDEF,
                                        btf__name_by_offset(btf, source->name_off), &type));
        else if (btf_is_var(source) || btf_is_func(source))
            type = btf_types_of_symbol(&types, NULL, btf__name_by_offset(btf, source->name_off));
        if (type && type_size(type) - 1 < LARGEST_OBJECT) {
            render(type);
            count++;
        }
    }
    kernel_image_destroy(types.kernel);
    return 0;
}
