/* The tracer's side of probe/dotnet_code.h. It needs no helper, so stacks are unwound even if they cannot be named. */
#pragma once

#include "probe/dotnet_search.h"
#include "target/unwind/unwind.h"

/* What `frame->generated` is. */
extern const char dotnet_method_code[], dotnet_stub_code[];

/* Knows the map by its shape, among the variables whose addresses start at `globals`. Gives 0 while it is empty. */
uint64_t code_map_find(struct snapshot *snapshot, uint64_t globals);
/* The function that has an address. Its kind is DOTNET_NO_CODE if the tables cannot be read. */
struct dotnet_search code_map_search(struct snapshot *snapshot, uint64_t code_map, uint64_t site);
/* The same, with its `rule`. */
struct dotnet_search code_map_find_rule(struct snapshot *snapshot, uint64_t code_map, uint64_t site,
                                        bool is_interrupted);
/* As generated_code.step. */
enum generated_step code_map_step(struct snapshot *snapshot, uint64_t code_map, struct frame *frame,
                                  struct frame *caller, enum stack_end *end);

struct image_bases {
    VECTOR_OF(uint64_t);
};

/* The images of ReadyToRun code, in the snapshot's arena. One may be listed more than once. */
struct image_bases code_map_images(struct snapshot *snapshot, uint64_t code_map);
/* Reads a byte of each page that a walk through the image needs. */
void code_map_touch_image(struct snapshot *snapshot, uint64_t base);
