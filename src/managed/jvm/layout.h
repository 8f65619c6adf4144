/* The layout of one HotSpot VM, from the tables that it exports for debuggers and from its flags. */
#pragma once

#include "probe/jvm_code.h"
#include "target/snapshot.h"

enum jvm_collector { JVM_G1, JVM_PARALLEL, JVM_SERIAL, JVM_EPSILON, JVM_SHENANDOAH, JVM_Z, JVM_COLLECTORS };

/* A member is an offset unless it says otherwise. One that the version lacks is 0. */
struct jvm_layout {
    uint64_t version, collector;
    uint64_t library; /* an address in the VM's file */
    struct jvm_code code;

    /* The addresses of variables. */
    uint64_t code_start, thread_list, failed_thread, first_loader, heap, global_handles;
    uint64_t first_class, thread_class, young_generation, old_generation;
    uint64_t stubs, storages, lacked_memory; /* these are not exported, and are 0 if the file is stripped */

    /* Values. */
    uint64_t has_narrow_references, reference_base, reference_shift;
    uint64_t has_narrow_classes, class_base, class_shift, has_compact_headers, mark_class_shift, alignment;
    uint64_t mirror_class, mirror_size;
    uint64_t instance_class_size, pool_size, pc_record_size, initializing, initialized;
    uint64_t archive_start, archive_end, prefetched_words;
    uint64_t free_region, large_region, continued_region;
    uint64_t records_all_places, exits_without_memory;

    uint64_t list_length, list_threads, native_id;
    uint64_t thread_native, thread_object, thread_virtual, thread_anchor, thread_state, thread_exception;
    uint64_t thread_entering, thread_waiting, thread_owner_id, thread_locks, thread_stack_end, thread_stack_size;
    uint64_t thread_buffer, thread_handles, buffer_top, buffer_end;
    uint64_t handles_top, handles_next, locks_base, anchor_pc, anchor_fp, wrapper_anchor;
    uint64_t monitor_object, monitor_owner, monitor_stack_locker;

    uint64_t class_super, class_subclass, class_sibling, class_next, class_mirror, class_shape, class_loader;
    uint64_t class_vtable_length, class_itable_length, class_oop_maps_size;
    uint64_t class_pool, class_methods, class_fields, class_field_count, class_state, class_initializer;
    uint64_t loader_object, loader_next, loader_classes, loader_is_hidden;
    uint64_t pool_file, pool_length, pool_cache, cache_references, symbol_length, symbol_bytes;
    uint64_t body_flags, body_name, body_number;

    uint64_t blob_mutable, blob_relocation_size;
    uint64_t nmethod_method, nmethod_stubs, nmethod_immutable, nmethod_metadata, nmethod_scopes, nmethod_pcs,
        nmethod_pcs_end;

    uint64_t heap_is_collecting, heap_regions, regions_table, table_base, table_length;
    uint64_t region_kind;
    uint64_t heap_young, heap_old, young_spaces[3], old_space, space_bottom, space_top;
};

/* False if it cannot be read. `*problem` then says why, or is NULL if the VM is still starting. */
bool jvm_layout_read(struct snapshot *snapshot, struct jvm_layout *out, const char **problem);

const char *jvm_collector_name(const struct jvm_layout *layout);

/* Those of ZGC may lead to where an object was, and only its own tables tell where it is. */
static inline bool jvm_has_plain_references(const struct jvm_layout *layout)
{
    return layout->collector < JVM_Z;
}
