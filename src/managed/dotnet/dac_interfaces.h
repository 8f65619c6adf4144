/* The part of the DAC's interfaces that Fathom uses. The runtime declares them in sospriv.idl, xclrdata.idl and
 * dacprivate.h, and only ever adds to them. */
#pragma once

#include "managed/dotnet/helper/protocol.h"

enum dac_interface {
    DAC_OF_OBJECT,
    DAC_PROCESS, /* IXCLRDataProcess */
    DAC_SOS,     /* ISOSDacInterface, and those with a number after that */
    DAC_SOS_8,
    DAC_SOS_12,
    DAC_SOS_14, /* from .NET 9 */
    DAC_INTERFACES,
};

/* An interface, and a place in its table of functions. */
#define DAC_METHOD(interface, place) ((interface) << 8 | (place))

enum dac_method {
    DAC_QUERY_INTERFACE = DAC_METHOD(DAC_OF_OBJECT, 0),
    DAC_RELEASE = DAC_METHOD(DAC_OF_OBJECT, 2),
    DAC_NEXT = DAC_METHOD(DAC_OF_OBJECT, 6), /* of a list */

    DAC_FLUSH = DAC_METHOD(DAC_PROCESS, 3),
    DAC_IL_OFFSET = DAC_METHOD(DAC_PROCESS, DAC_FIND_IL_OFFSET),

    DAC_THREAD_STORE = DAC_METHOD(DAC_SOS, 3),
    DAC_DOMAINS = DAC_METHOD(DAC_SOS, 5),
    DAC_ASSEMBLIES = DAC_METHOD(DAC_SOS, 9),
    DAC_MODULE = DAC_METHOD(DAC_SOS, 13),
    DAC_MODULES_OF_ASSEMBLY = DAC_METHOD(DAC_SOS, 15),
    DAC_THREAD = DAC_METHOD(DAC_SOS, 17),
    DAC_METHOD_DATA = DAC_METHOD(DAC_SOS, 20),
    DAC_METHOD_AT = DAC_METHOD(DAC_SOS, 21),
    DAC_METHOD_NAME = DAC_METHOD(DAC_SOS, 22),
    DAC_METHOD_OF_TRANSITION = DAC_METHOD(DAC_SOS, 23),
    DAC_OBJECT = DAC_METHOD(DAC_SOS, 33),
    DAC_TYPE_NAME = DAC_METHOD(DAC_SOS, 36),
    DAC_TYPE = DAC_METHOD(DAC_SOS, 37),
    DAC_FIELDS_OF_TYPE = DAC_METHOD(DAC_SOS, 39),
    DAC_FIELD = DAC_METHOD(DAC_SOS, 42),
    DAC_FILE_NAME = DAC_METHOD(DAC_SOS, 45),
    DAC_COLLECTOR = DAC_METHOD(DAC_SOS, 46),
    DAC_HEAPS = DAC_METHOD(DAC_SOS, 47),
    DAC_SERVER_HEAP = DAC_METHOD(DAC_SOS, 48),
    DAC_ONLY_HEAP = DAC_METHOD(DAC_SOS, 49),
    DAC_SEGMENT = DAC_METHOD(DAC_SOS, 50),
    DAC_STATICS_OF_MODULE = DAC_METHOD(DAC_SOS, 57),
    DAC_THREAD_STATICS_OF_MODULE = DAC_METHOD(DAC_SOS, 58),
    DAC_SYNC_BLOCK = DAC_METHOD(DAC_SOS, 59),
    DAC_HANDLES = DAC_METHOD(DAC_SOS, 61),
    DAC_WELL_KNOWN_TYPES = DAC_METHOD(DAC_SOS, 70),
    DAC_STACK_REFERENCES = DAC_METHOD(DAC_SOS, 79),

    DAC_GENERATIONS = DAC_METHOD(DAC_SOS_8, 4),
    DAC_SERVER_GENERATIONS = DAC_METHOD(DAC_SOS_8, 6),
    DAC_GLOBAL_ALLOCATION = DAC_METHOD(DAC_SOS_12, 3),
    DAC_STATICS_OF_TYPE = DAC_METHOD(DAC_SOS_14, 3),
    DAC_THREAD_STATICS_OF_TYPE = DAC_METHOD(DAC_SOS_14, 4),
};

/* What a method has in the place of an offset in its IL. */
#define DAC_IL_UNMAPPED UINT32_C(0xffffffff)
#define DAC_IL_PROLOGUE UINT32_C(0xfffffffe) /* an epilogue's mark is one less */

struct dac_thread_store {
    int32_t counts[5];
    uint64_t first, finalizer, collecting;
    uint32_t host;
};

struct dac_thread {
    uint32_t managed_id, id, state, is_cooperative;
    uint64_t allocation_next, allocation_limit, context, domain, frame;
    uint32_t locks;
    uint64_t nested_exception, environment, fiber, last_thrown_handle, next;
};

struct dac_module {
    uint64_t address, file, base, metadata, metadata_size, assembly;
    uint32_t is_emitted, is_file;
    uint64_t class_index, id;
    uint32_t flags;
    uint64_t types_by_row, other_maps[6], allocator, thunks, index;
};

struct dac_method_data {
    uint32_t has_code, is_dynamic;
    uint16_t slot;
    uint64_t code, code_slot, address, type, module;
    uint32_t token;
    uint64_t others[11];
};

struct dac_object {
    uint64_t type;
    uint32_t kind;
    uint64_t size, item_type;
    uint32_t item_kind, rank;
    uint64_t others[7];
};

struct dac_type {
    uint32_t is_free;
    uint64_t module, canonical, parent;
    uint16_t counts[4];
    uint32_t base_size, item_size, token, attributes, is_shared, has_dynamic_statics, has_references;
};

struct dac_fields {
    uint16_t instance_count; /* with those of its ancestors */
    uint16_t static_count, thread_static_count;
    uint64_t first;
    uint16_t unused[2];
};

struct dac_field {
    uint32_t kind, declared_kind;
    uint64_t type, module_of_type;
    uint32_t token_of_type, token;
    uint64_t owner;
    uint32_t offset, is_thread_static, unused, is_static;
    uint64_t next;
};

struct dac_statics {
    uint64_t owner, module, classes, dynamic_classes, references, values;
};

struct dac_sync_block {
    uint64_t object;
    uint32_t is_free;
    uint64_t address;
    uint32_t flags, held, recursion;
    uint64_t holder;
    uint32_t waiters;
    uint64_t domain;
    uint32_t count;
};

struct dac_collector {
    uint32_t is_server, is_settled, heap_count, oldest_generation;
};

struct dac_generation {
    uint64_t first_segment, start, allocation_next, allocation_limit;
};

struct dac_heap {
    uint64_t address, allocated, marks, background_state, background[5];
    struct dac_generation generations[4];
    uint64_t newest_segment, finalizable[7], lowest, highest, cards;
};

struct dac_segment {
    uint64_t address, allocated, committed, reserved, used, start, next, heap, end, flags, background_allocated;
};

struct dac_well_known_types {
    uint64_t object_array, string, object, exception, free;
};

struct dac_handle {
    uint64_t domain, address, dependent;
    uint32_t kind, is_strong, unused[3];
};

enum { DAC_REFERENCE_IS_INTERIOR = 1 };

struct dac_stack_reference {
    uint32_t is_in_register, register_number, offset;
    uint64_t address, object;
    uint32_t flags, is_of_transition;
    uint64_t source, stack_pointer;
};
