#include "managed/jvm/layout.h"

#include "managed/jvm/vm_tables.h"

#include <inttypes.h>
#include <string.h>

enum { V17 = 1, V21 = 2, V25 = 4, NO_VERSION = 8 };

struct row {
    const char *names; /* as vm_tables_find() takes them */
    uint16_t place;    /* in a jvm_layout */
    uint8_t size;      /* of a variable whose value is wanted; or 0 */
    uint8_t versions;  /* that must have it; or 0 for all */
};

#define IN(member) offsetof(struct jvm_layout, member)

static const struct row rows[] = {
    {"CodeCache::_low_bound", IN(code_start)},
    {"CodeCache::_low_bound", IN(code.start), 8},
    {"CodeCache::_high_bound", IN(code.size), 8},
    {"HeapBlock", IN(code.block_header_size)},
    {"StubRoutines::_call_stub_return_address", IN(code.call_return), 8},
    {"nmethod", IN(code.nmethod_size)},
    {"CodeBlob::_name", IN(code.blob_name)},
    {"CodeBlob::_header_size", IN(code.blob_header_size)},
    {"CodeBlob::_frame_size", IN(code.blob_frame_size)},
    {"CodeBlob::_code_begin|CodeBlob::_code_offset", IN(code.blob_code)},
    {"nmethod::_compile_id", IN(code.nmethod_id)},
    {"CompiledMethod::_deopt_handler_begin|nmethod::_deopt_handler_offset", IN(code.nmethod_deoptimize)},
    {"CompiledMethod::_deopt_mh_handler_begin|nmethod::_deopt_mh_handler_offset", IN(code.nmethod_deoptimize_handle)},
    {"nmethod::_orig_pc_offset", IN(code.nmethod_original_pc)},
    {"Method::_constMethod", IN(code.method_body)},
    {"ConstMethod", IN(code.body_size)},
    {"ConstMethod::_code_size", IN(code.body_code_size)},
    {"ConstMethod::_constants", IN(code.body_pool)},
    {"ConstantPool::_pool_holder", IN(code.pool_class)},
    {"Klass::_name", IN(code.class_name)},

    {"ThreadsSMRSupport::_java_thread_list", IN(thread_list)},
    {"VMError::_thread", IN(failed_thread)},
    {"ClassLoaderDataGraph::_head", IN(first_loader)},
    {"Universe::_collectedHeap", IN(heap)},
    {"JNIHandles::_global_handles", IN(global_handles)},
    {"vmClasses::_klasses[static_cast<int>(vmClassID::Object_klass_knum)]", IN(first_class)},
    {"vmClasses::_klasses[static_cast<int>(vmClassID::Thread_klass_knum)]", IN(thread_class)},

    {"UseCompressedOops", IN(has_narrow_references), 1},
    {"CompressedOops::_narrow_oop._base|CompressedOops::_base", IN(reference_base), 8},
    {"CompressedOops::_narrow_oop._shift|CompressedOops::_shift", IN(reference_shift), 4},
    {"UseCompressedClassPointers", IN(has_narrow_classes), 1},
    {"CompressedKlassPointers::_narrow_klass._base|CompressedKlassPointers::_base", IN(class_base), 8},
    {"CompressedKlassPointers::_narrow_klass._shift|CompressedKlassPointers::_shift", IN(class_shift), 4},
    {"UseCompactObjectHeaders", IN(has_compact_headers), 1, V25},
    {"markWord::klass_shift", IN(mark_class_shift), 0, V25},
    {"ObjectAlignmentInBytes", IN(alignment), 4},
    {"DebugNonSafepoints", IN(records_all_places), 1},
    {"ExitOnOutOfMemoryError", IN(exits_without_memory), 1},
    {"java_lang_Class::_klass_offset", IN(mirror_class), 4},
    {"java_lang_Class::_oop_size_offset", IN(mirror_size), 4},
    {"MetaspaceObj::_shared_metaspace_base", IN(archive_start), 8},
    {"MetaspaceObj::_shared_metaspace_top", IN(archive_end), 8},
    {"ThreadLocalAllocBuffer::_reserve_for_allocation_prefetch", IN(prefetched_words), 4},
    {"InstanceKlass", IN(instance_class_size)},
    {"ConstantPool", IN(pool_size)},
    {"PcDesc", IN(pc_record_size)},
    {"InstanceKlass::being_initialized", IN(initializing)},
    {"InstanceKlass::fully_initialized", IN(initialized)},

    {"ThreadsList::_length", IN(list_length)},
    {"ThreadsList::_threads", IN(list_threads)},
    {"OSThread::_thread_id", IN(native_id)},
    {"JavaThread::_osthread|Thread::_osthread", IN(thread_native)},
    {"JavaThread::_threadObj", IN(thread_object)},
    {"JavaThread::_vthread", IN(thread_virtual), 0, V21 | V25},
    {"JavaThread::_anchor", IN(thread_anchor)},
    {"JavaThread::_thread_state", IN(thread_state)},
    {"ThreadShadow::_pending_exception", IN(thread_exception)},
    {"JavaThread::_current_pending_monitor", IN(thread_entering)},
    {"JavaThread::_current_waiting_monitor", IN(thread_waiting)},
    {"JavaThread::_monitor_owner_id", IN(thread_owner_id), 0, V25},
    {"JavaThread::_lock_stack", IN(thread_locks), 0, V21 | V25},
    {"JavaThread::_stack_base|Thread::_stack_base", IN(thread_stack_end)},
    {"JavaThread::_stack_size|Thread::_stack_size", IN(thread_stack_size)},
    {"Thread::_tlab", IN(thread_buffer)},
    {"Thread::_active_handles|JavaThread::_active_handles", IN(thread_handles)},
    {"ThreadLocalAllocBuffer::_top", IN(buffer_top)},
    {"ThreadLocalAllocBuffer::_end", IN(buffer_end)},
    {"JNIHandleBlock::_top", IN(handles_top)},
    {"JNIHandleBlock::_next", IN(handles_next)},
    {"LockStack::_base[0]", IN(locks_base), 0, V21 | V25},
    {"JavaFrameAnchor::_last_Java_pc", IN(anchor_pc)},
    {"JavaFrameAnchor::_last_Java_fp", IN(anchor_fp)},
    {"JavaCallWrapper::_anchor", IN(wrapper_anchor)},
    {"ObjectMonitor::_object", IN(monitor_object)},
    {"ObjectMonitor::_owner", IN(monitor_owner)},
    {"ObjectMonitor::_stack_locker", IN(monitor_stack_locker), 0, NO_VERSION},

    {"Klass::_super", IN(class_super)},
    {"Klass::_subklass", IN(class_subclass)},
    {"Klass::_next_sibling", IN(class_sibling)},
    {"Klass::_next_link", IN(class_next)},
    {"Klass::_java_mirror", IN(class_mirror)},
    {"Klass::_layout_helper", IN(class_shape)},
    {"Klass::_class_loader_data", IN(class_loader)},
    {"Klass::_vtable_len", IN(class_vtable_length)},
    {"InstanceKlass::_itable_len", IN(class_itable_length)},
    {"InstanceKlass::_nonstatic_oop_map_size", IN(class_oop_maps_size)},
    {"InstanceKlass::_constants", IN(class_pool)},
    {"InstanceKlass::_methods", IN(class_methods)},
    {"InstanceKlass::_fields|InstanceKlass::_fieldinfo_stream", IN(class_fields)},
    {"InstanceKlass::_java_fields_count", IN(class_field_count), 0, V17},
    {"InstanceKlass::_init_state", IN(class_state)},
    {"InstanceKlass::_init_thread", IN(class_initializer)},
    {"ClassLoaderData::_class_loader", IN(loader_object)},
    {"ClassLoaderData::_next", IN(loader_next)},
    {"ClassLoaderData::_klasses", IN(loader_classes)},
    {"ClassLoaderData::_has_class_mirror_holder", IN(loader_is_hidden)},
    {"ConstantPool::_source_file_name_index", IN(pool_file)},
    {"ConstantPool::_length", IN(pool_length)},
    {"ConstantPool::_cache", IN(pool_cache)},
    {"ConstantPoolCache::_resolved_references", IN(cache_references)},
    {"Symbol::_length", IN(symbol_length)},
    {"Symbol::_body", IN(symbol_bytes)},
    {"ConstMethod::_flags|ConstMethod::_flags._flags", IN(body_flags)},
    {"ConstMethod::_name_index", IN(body_name)},
    {"ConstMethod::_method_idnum", IN(body_number)},

    {"CodeBlob::_mutable_data", IN(blob_mutable), 0, V25},
    {"CodeBlob::_relocation_size", IN(blob_relocation_size), 0, V25},
    {"CompiledMethod::_method|nmethod::_method", IN(nmethod_method)},
    {"nmethod::_immutable_data", IN(nmethod_immutable), 0, V25},
    {"nmethod::_metadata_offset", IN(nmethod_metadata), 0, V17 | V21},
    {"CompiledMethod::_scopes_data_begin|nmethod::_scopes_data_offset", IN(nmethod_scopes)},
    {"nmethod::_stub_offset", IN(nmethod_stubs)},
    {"nmethod::_scopes_pcs_offset", IN(nmethod_pcs)},
    {"nmethod::_dependencies_offset|nmethod::_scopes_data_offset", IN(nmethod_pcs_end)},
    {"CollectedHeap::_is_gc_active|CollectedHeap::_is_stw_gc_active", IN(heap_is_collecting)},
    {0},
};

static const struct row g1_rows[] = {
    {"G1CollectedHeap::_hrm", IN(heap_regions)},
    {"HeapRegionManager::_regions|G1HeapRegionManager::_regions", IN(regions_table)},
    {"G1HeapRegionTable::_base", IN(table_base)},
    {"G1HeapRegionTable::_length", IN(table_length)},
    {"HeapRegion::_type|G1HeapRegion::_type", IN(region_kind)},
    {"HeapRegion::_bottom|G1HeapRegion::_bottom", IN(space_bottom)},
    {"HeapRegion::_top|G1HeapRegion::_top", IN(space_top)},
    {"HeapRegionType::FreeTag|G1HeapRegionType::FreeTag", IN(free_region)},
    {"HeapRegionType::StartsHumongousTag|G1HeapRegionType::StartsHumongousTag", IN(large_region)},
    {"HeapRegionType::ContinuesHumongousTag|G1HeapRegionType::ContinuesHumongousTag", IN(continued_region)},
    {0},
};

static const struct row parallel_rows[] = {
    {"ParallelScavengeHeap::_young_gen", IN(young_generation)},
    {"ParallelScavengeHeap::_old_gen", IN(old_generation)},
    {"PSYoungGen::_eden_space", IN(young_spaces[0])},
    {"PSYoungGen::_from_space", IN(young_spaces[1])},
    {"PSYoungGen::_to_space", IN(young_spaces[2])},
    {"PSOldGen::_object_space", IN(old_space)},
    {"MutableSpace::_bottom", IN(space_bottom)},
    {"MutableSpace::_top", IN(space_top)},
    {0},
};

static const struct row serial_rows[] = {
    {"GenCollectedHeap::_young_gen|SerialHeap::_young_gen", IN(heap_young)},
    {"GenCollectedHeap::_old_gen|SerialHeap::_old_gen", IN(heap_old)},
    {"DefNewGeneration::_eden_space", IN(young_spaces[0])},
    {"DefNewGeneration::_from_space", IN(young_spaces[1])},
    {"DefNewGeneration::_to_space", IN(young_spaces[2])},
    {"TenuredGeneration::_the_space", IN(old_space)},
    {"Space::_bottom|ContiguousSpace::_bottom", IN(space_bottom)},
    {"ContiguousSpace::_top", IN(space_top)},
    {0},
};

static const struct {
    const char *name, *flag;
    const struct row *rows;
} collectors[JVM_COLLECTORS] = {
    [JVM_G1] = {"G1", "UseG1GC", g1_rows},
    [JVM_PARALLEL] = {"Parallel", "UseParallelGC", parallel_rows},
    [JVM_SERIAL] = {"Serial", "UseSerialGC", serial_rows},
    [JVM_EPSILON] = {"Epsilon", "UseEpsilonGC"},
    [JVM_Z] = {"ZGC", "UseZGC"},
    [JVM_SHENANDOAH] = {"Shenandoah", "UseShenandoahGC"},
};

const char *jvm_collector_name(const struct jvm_layout *layout)
{
    return layout->collector < JVM_COLLECTORS ? collectors[layout->collector].name : "an unknown collector";
}

struct reader {
    struct snapshot *snapshot;
    struct vm_tables tables;
    const char *missing; /* the first name that the VM should have, and lacks */
};

static void close_reader(struct reader *reader)
{
    vm_tables_free(&reader->tables);
}

static uint64_t need(struct reader *reader, const char *names)
{
    uint64_t value = 0;
    if (!vm_tables_find(&reader->tables, names, &value))
        reader->missing = reader->missing ?: names;
    return value;
}

/* With `base` 0, a static member. */
static uint64_t member(struct reader *reader, uint64_t base, const char *names, size_t size)
{
    return snapshot_integer(reader->snapshot, base + need(reader, names), size);
}

static void fill(struct reader *reader, const struct row *row, unsigned version, struct jvm_layout *out)
{
    for (; row && row->names; row++) {
        uint64_t *value = (uint64_t *)((char *)out + row->place);
        if (!vm_tables_find(&reader->tables, row->names, value) && (!row->versions || row->versions & version))
            reader->missing = reader->missing ?: row->names;
        if (*value && row->size)
            *value = snapshot_integer(reader->snapshot, *value, row->size);
    }
}

/* The interpreter gives back the room that it has not used, once it is all there. */
static bool find_code(struct reader *reader, struct jvm_code *out)
{
    uint64_t list = member(reader, 0, "CodeCache::_heaps", 8);
    uint64_t count = member(reader, list, "GrowableArrayBase::_len", 4);
    uint64_t items = member(reader, list, "GrowableArray<int>::_data", 8);
    for (size_t index = 0; index < smaller(count, JVM_CODE_HEAPS); index++) {
        uint64_t heap = snapshot_integer(reader->snapshot, items + 8 * index, 8);
        uint64_t memory = heap + need(reader, "CodeHeap::_memory");
        uint64_t start = member(reader, memory, "VirtualSpace::_low_boundary", 8);
        out->heaps[index] = (struct jvm_code_heap){
            start, member(reader, memory, "VirtualSpace::_high_boundary", 8) - start,
            member(reader, heap + need(reader, "CodeHeap::_segmap"), "VirtualSpace::_low_boundary", 8)};
        out->segment_bits = member(reader, heap, "CodeHeap::_log2_segment_size", 4) % 64;
    }
    uint64_t queue = member(reader, 0, "AbstractInterpreter::_code", 8);
    out->size -= out->start;
    out->interpreter = member(reader, queue, "StubQueue::_stub_buffer", 8);
    out->interpreter_size = member(reader, queue, "StubQueue::_queue_end", 4);
    return out->call_return && out->interpreter_size &&
           out->interpreter_size == member(reader, queue, "StubQueue::_buffer_limit", 4);
}

static bool has_flag(struct reader *reader, const char *name)
{
    uint64_t address = 0;
    return vm_tables_find(&reader->tables, name, &address) && snapshot_integer(reader->snapshot, address, 1);
}

/* 21 has two collectors of that name, and the older keeps its colours above the address. */
static void find_colors(struct reader *reader, unsigned version, struct jvm_chunks *out)
{
    if (version == V21 && !has_flag(reader, "ZGenerational")) {
        uint64_t globals = member(reader, 0, "XGlobalsForVMStructs::_instance_p", 8);
        out->bad_colors = member(reader, globals, "XGlobalsForVMStructs::_XAddressBadMask", 8);
        return;
    }
    uint64_t globals = member(reader, 0, "ZGlobalsForVMStructs::_instance_p", 8);
    out->bad_colors = member(reader, globals, "ZGlobalsForVMStructs::_ZPointerLoadBadMask", 8);
    out->highest_null = UINT16_MAX;
}

bool jvm_layout_read(struct snapshot *snapshot, struct jvm_layout *out, const char **problem)
{
    SCOPED(close_reader) struct reader reader = {snapshot};
    *out = (struct jvm_layout){.library = snapshot_find_symbol(snapshot, "gHotSpotVMStructs")};
    *problem = out->library ? NULL : "this is not HotSpot, or its file is missing";
    if (*problem || !vm_tables_read(snapshot, &reader.tables))
        return false;
    out->version = member(&reader, 0, "Abstract_VM_Version::_vm_major_version", 4);
    unsigned version = out->version == 17 ? V17 : out->version == 21 ? V21 : out->version == 25 ? V25 : 0;
    if (!version) {
        if (out->version || reader.missing)
            *problem = arena_format(&snapshot->arena, "the layout of HotSpot %" PRIu64 " is not known", out->version);
        return false;
    }
    while (out->collector < JVM_COLLECTORS && !has_flag(&reader, collectors[out->collector].flag))
        out->collector++;
    fill(&reader, rows, version, out);
    if (out->collector < JVM_COLLECTORS)
        fill(&reader, collectors[out->collector].rows, version, out);
    out->reference_shift %= 32;
    out->class_shift %= 32;
    out->mark_class_shift %= 64;
    out->code.has_offsets = version == V25;
    out->stubs = snapshot_find_symbol(snapshot, "_ZN12StubCodeDesc5_listE");
    out->storages = snapshot_find_symbol(snapshot, "_ZN13OopStorageSet9_storagesE");
    out->lacked_memory = snapshot_find_symbol(snapshot, "_ZZ25report_java_out_of_memoryPKcE22out_of_memory_reported");
    bool has_started = find_code(&reader, &out->code);
    if (version != V17 && out->collector == JVM_Z)
        find_colors(&reader, version, &out->code.chunks);
    if (reader.missing)
        *problem = arena_format(&snapshot->arena, "this build of HotSpot %" PRIu64 " does not describe %.*s",
                                out->version, (int)strcspn(reader.missing, "|"), reader.missing);
    return has_started && !reader.missing;
}
