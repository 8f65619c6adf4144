/* Prints each offset in which Fathom's layout of CPython differs from the headers that this is compiled with. */
#define Py_BUILD_CORE
#include <Python.h>
#include <structmember.h>

#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_moduleobject.h>
#include <internal/pycore_runtime.h>

#include <opcode.h>

#include "managed/python/layout.h"
#include "managed/python/state_layout.h"

static int held;

static void hold(const char *name, size_t ours, size_t theirs)
{
    if (ours != theirs)
        printf("%s is %zu, not %zu\n", name, theirs, ours);
    held++;
}

#define HOLD(ours, type, member) hold(#type "." #member, ours, offsetof(type, member))

static void hold_constants(void)
{
    HOLD(PYTHON_OBJECT_TYPE, PyObject, ob_type);
    HOLD(PYTHON_OBJECT_SIZE, PyVarObject, ob_size);
    HOLD(PYTHON_OBJECT_SIZE, PyASCIIObject, length);
    HOLD(PYTHON_TYPE_NAME, PyTypeObject, tp_name);
    HOLD(PYTHON_TYPE_BASIC_SIZE, PyTypeObject, tp_basicsize);
    HOLD(PYTHON_TYPE_FLAGS, PyTypeObject, tp_flags);
    HOLD(PYTHON_BYTES_DATA, PyBytesObject, ob_sval);
    HOLD(PYTHON_STRING_HASH, PyASCIIObject, hash);
    HOLD(PYTHON_STRING_STATE, PyASCIIObject, state);
    HOLD(PYTHON_DICT_KEYS, PyDictObject, ma_keys);
    HOLD(PYTHON_DICT_VALUES, PyDictObject, ma_values);
    HOLD(PYTHON_KEYS_INDEX_BITS, PyDictKeysObject, dk_log2_index_bytes);
    HOLD(PYTHON_KEYS_KIND, PyDictKeysObject, dk_kind);
    HOLD(PYTHON_KEYS_COUNT, PyDictKeysObject, dk_nentries);
    HOLD(PYTHON_KEYS_INDICES, PyDictKeysObject, dk_indices);
    HOLD(PYTHON_BUILTIN_DEFINITION, PyCFunctionObject, m_ml);
    HOLD(PYTHON_BUILTIN_SELF, PyCFunctionObject, m_self);
    HOLD(PYTHON_DESCRIPTOR_DEFINITION, PyMethodDescrObject, d_method);
    HOLD(PYTHON_WEAK_REFERENT, PyWeakReference, wr_object);
    HOLD(PYTHON_THREAD_NEXT, PyThreadState, next);
    HOLD(PYTHON_THREAD_INTERPRETER, PyThreadState, interp);
    HOLD(PYTHON_CODE_HANDLERS, PyCodeObject, co_exceptiontable);
    HOLD(PYTHON_CODE_FILE, PyCodeObject, co_filename);
    HOLD(PYTHON_CODE_NAME, PyCodeObject, co_qualname);
    HOLD(PYTHON_CODE_LINES, PyCodeObject, co_linetable);
    HOLD(PYTHON_GIL_HOLDER, struct _gil_runtime_state, last_holder);
    HOLD(PYTHON_GIL_LOCKED, struct _gil_runtime_state, locked);
    HOLD(PYTHON_GIL_CONDITION, struct _gil_runtime_state, cond);
    hold("FRAME_OWNED_BY_GENERATOR", PYTHON_OWNED_BY_GENERATOR, FRAME_OWNED_BY_GENERATOR);
}

#if PY_MINOR_VERSION < 14
#define FRAME_TOP stacktop
#else
#define FRAME_TOP stackpointer
#endif
#if PY_MINOR_VERSION == 11
#define FRAME_FUNCTION f_func
#else
#define FRAME_FUNCTION f_funcobj
#endif

static void hold_types(const struct python_layout *layout)
{
    HOLD(PYTHON_TYPE_ITEM_SIZE, PyTypeObject, tp_itemsize);
    HOLD(PYTHON_TYPE_WEAK_LIST_OFFSET, PyTypeObject, tp_weaklistoffset);
    HOLD(PYTHON_TYPE_MEMBERS, PyTypeObject, tp_members);
    HOLD(PYTHON_TYPE_BASE, PyTypeObject, tp_base);
    HOLD(PYTHON_TYPE_DICTIONARY, PyTypeObject, tp_dict);
    HOLD(PYTHON_TYPE_DICTIONARY_OFFSET, PyTypeObject, tp_dictoffset);
    HOLD(PYTHON_TYPE_BASES, PyTypeObject, tp_bases);
    HOLD(PYTHON_TYPE_ORDER, PyTypeObject, tp_mro);
    HOLD(PYTHON_TYPE_SUBCLASSES, PyTypeObject, tp_subclasses);
    HOLD(layout->type_shared_keys - PYTHON_TYPE_NAME_BEFORE_KEYS, PyHeapTypeObject, ht_name);
    HOLD(layout->type_shared_keys - 8, PyHeapTypeObject, ht_qualname);
    HOLD(layout->type_shared_keys + 8, PyHeapTypeObject, ht_module);
    HOLD(PYTHON_MEMBER_KIND, PyMemberDef, type);
    HOLD(PYTHON_MEMBER_OFFSET, PyMemberDef, offset);
    hold("PyMemberDef", PYTHON_MEMBER_BYTES, sizeof(PyMemberDef));
    hold("MANAGED_DICT", PYTHON_HAS_MANAGED_DICTIONARY, Py_TPFLAGS_MANAGED_DICT);
    hold("IMMUTABLETYPE", PYTHON_IS_IMMUTABLE, Py_TPFLAGS_IMMUTABLETYPE);
    hold("HEAPTYPE", PYTHON_IS_ON_HEAP, Py_TPFLAGS_HEAPTYPE);
    hold("READY", PYTHON_IS_READY, Py_TPFLAGS_READY);
    hold("HAVE_GC", PYTHON_IS_COLLECTED, Py_TPFLAGS_HAVE_GC);
    hold("TYPE_SUBCLASS", 1UL << PYTHON_IS_METATYPE_BIT, Py_TPFLAGS_TYPE_SUBCLASS);
}

static void hold_objects(const struct python_layout *layout)
{
    HOLD(PYTHON_KEYS_SIZE_BITS, PyDictKeysObject, dk_log2_size);
    HOLD(PYTHON_KEYS_USABLE, PyDictKeysObject, dk_usable);
    HOLD(PYTHON_LIST_ITEMS, PyListObject, ob_item);
    HOLD(PYTHON_LIST_CAPACITY, PyListObject, allocated);
    HOLD(PYTHON_SET_USED, PySetObject, used);
    HOLD(PYTHON_SET_MASK, PySetObject, mask);
    HOLD(PYTHON_SET_TABLE, PySetObject, table);
    HOLD(PYTHON_SET_SMALL_TABLE, PySetObject, smalltable);
    HOLD(PYTHON_BYTE_ARRAY_CAPACITY, PyByteArrayObject, ob_alloc);
    HOLD(PYTHON_MODULE_DICTIONARY, PyModuleObject, md_dict);
    HOLD(PYTHON_MODULE_NAME, PyModuleObject, md_name);
    HOLD(PYTHON_WEAK_CALLBACK, PyWeakReference, wr_callback);
    HOLD(PYTHON_FUNCTION_NAME, PyFunctionObject, func_qualname);
    HOLD(PYTHON_CODE_LOCAL_NAMES, PyCodeObject, co_localsplusnames);
    HOLD(layout->ascii_data, PyCompactUnicodeObject, utf8_length);
    HOLD(layout->ascii_data + 8, PyCompactUnicodeObject, utf8);
#if PY_MINOR_VERSION > 12
    HOLD(PYTHON_VALUES_ARE_EMBEDDED, PyDictValues, embedded);
    HOLD(PYTHON_VALUES_ARE_VALID, PyDictValues, valid);
    hold("INLINE_VALUES", PYTHON_HAS_INLINE_VALUES, Py_TPFLAGS_INLINE_VALUES);
#endif
}

static void hold_frames_and_collector(const struct python_heap_layout *offsets)
{
    HOLD(PYTHON_FRAME_OBJECT_FRAME, PyFrameObject, f_frame);
    HOLD(PYTHON_FRAME_OBJECT_REFERENCES_END, PyFrameObject, f_lineno);
    HOLD(PYTHON_FRAME_TOP, _PyInterpreterFrame, FRAME_TOP);
    HOLD(offsets->frame_function, _PyInterpreterFrame, FRAME_FUNCTION);
    HOLD(offsets->frame_locals, _PyInterpreterFrame, f_locals);
    HOLD(offsets->frame_object, _PyInterpreterFrame, frame_obj);
    HOLD(offsets->generator_frame, PyGenObject, gi_iframe);
    HOLD(offsets->generator_frame - PYTHON_GENERATOR_STATE_BEFORE_FRAME, PyGenObject, gi_frame_state);
    hold("FRAME_OWNED_BY_FRAME_OBJECT", PYTHON_OWNED_BY_FRAME_OBJECT, FRAME_OWNED_BY_FRAME_OBJECT);
    hold("FRAME_CLEARED", PYTHON_FRAME_CLEARED, FRAME_CLEARED);
    hold("PyGC_Head", PYTHON_LINKS_BEFORE, sizeof(PyGC_Head));
    hold("gc_generation", PYTHON_GENERATION_BYTES, sizeof(struct gc_generation));
    hold("NUM_GENERATIONS", PYTHON_GENERATION_COUNT, NUM_GENERATIONS);
    HOLD(PYTHON_GENERATIONS, struct _gc_runtime_state, generations);
    HOLD(offsetof(struct _gc_runtime_state, permanent_generation) + PYTHON_FROZEN_BEFORE_COLLECTING,
         struct _gc_runtime_state, collecting);
#if PY_MINOR_VERSION < 13
    HOLD(offsets->finalizing, _PyRuntimeState, _finalizing);
    HOLD(offsets->collector, PyInterpreterState, gc);
    HOLD(offsets->collecting, struct _gc_runtime_state, collecting);
#else
    HOLD(offsets->finalizing, _Py_DebugOffsets, runtime_state.finalizing);
    HOLD(offsets->collector, _Py_DebugOffsets, interpreter_state.gc);
    HOLD(offsets->collecting, _Py_DebugOffsets, gc.collecting);
#endif
}

static void hold_state(void)
{
    const struct python_state_layout *layout = python_state_layout_of(PY_MINOR_VERSION);
    HOLD(PYTHON_EXCEPTION_ARGUMENTS, PyBaseExceptionObject, args);
    HOLD(PYTHON_EXCEPTION_TRACEBACK, PyBaseExceptionObject, traceback);
    HOLD(PYTHON_EXCEPTION_CONTEXT, PyBaseExceptionObject, context);
    HOLD(PYTHON_EXCEPTION_CAUSE, PyBaseExceptionObject, cause);
    HOLD(PYTHON_EXCEPTION_HIDES_CONTEXT, PyBaseExceptionObject, suppress_context);
    HOLD(PYTHON_OS_ERROR_NUMBER, PyOSErrorObject, myerrno);
    HOLD(PYTHON_TRACEBACK_NEXT, PyTracebackObject, tb_next);
    HOLD(PYTHON_TRACEBACK_FRAME, PyTracebackObject, tb_frame);
    HOLD(PYTHON_TRACEBACK_OFFSET, PyTracebackObject, tb_lasti);
    HOLD(layout->thread_handled, PyThreadState, exc_info);
    HOLD(layout->tuple_items, PyTupleObject, ob_item);
    HOLD(layout->type_name, PyHeapTypeObject, ht_qualname);
    hold("RAISE_VARARGS", layout->raise_opcode, RAISE_VARARGS);
    hold("IMPORT_NAME", layout->import_opcode, IMPORT_NAME);
#if PY_MINOR_VERSION == 11
    HOLD(layout->thread_exception, PyThreadState, curexc_type);
    HOLD(layout->gil_holder, _PyRuntimeState, ceval.gil.last_holder);
#else
    HOLD(layout->thread_exception, PyThreadState, current_exception);
#endif
#if PY_MINOR_VERSION == 12
    HOLD(layout->gil_holder, PyInterpreterState, _gil.last_holder);
#endif
#if PY_MINOR_VERSION < 13
    HOLD(layout->sys, PyInterpreterState, sysdict);
#else
    HOLD(layout->told_sys, _Py_DebugOffsets, interpreter_state.sysdict);
    HOLD(layout->told_gil_holder, _Py_DebugOffsets, interpreter_state.gil_runtime_state_holder);
#endif
    HOLD(offsetof(struct _gc_runtime_state, generation_stats) + PYTHON_COLLECTOR_FIGURES_BEFORE,
         struct _gc_runtime_state, collecting);
}

int main(void)
{
    const struct python_layout *layout = python_layout_of(PY_MAJOR_VERSION, PY_MINOR_VERSION);
    hold_constants();
    hold_types(layout);
    hold_objects(layout);
    hold_frames_and_collector(python_heap_layout_of(layout));
    hold_state();
    HOLD(layout->thread_ident, PyThreadState, thread_id);
    HOLD(layout->thread_native_id, PyThreadState, native_thread_id);
    HOLD(layout->frame_previous, _PyInterpreterFrame, previous);
    HOLD(layout->frame_globals, _PyInterpreterFrame, f_globals);
    HOLD(layout->frame_owner, _PyInterpreterFrame, owner);
    HOLD(layout->frame_slots, _PyInterpreterFrame, localsplus);
    HOLD(layout->code_stack_size, PyCodeObject, co_stacksize);
    HOLD(layout->code_first_line, PyCodeObject, co_firstlineno);
    HOLD(layout->code_local_count, PyCodeObject, co_nlocalsplus);
    HOLD(layout->code_first_traced, PyCodeObject, _co_firsttraceable);
    HOLD(layout->code_instructions, PyCodeObject, co_code_adaptive);
    HOLD(layout->type_shared_keys, PyHeapTypeObject, ht_cached_keys);
    HOLD(layout->values_items, PyDictValues, values);
    hold("PyASCIIObject", layout->ascii_data, sizeof(PyASCIIObject));
    hold("PyCompactUnicodeObject", layout->compact_data, sizeof(PyCompactUnicodeObject));
#if PY_MINOR_VERSION == 11
    HOLD(layout->frame_is_entry, _PyInterpreterFrame, is_entry);
#endif
#if PY_MINOR_VERSION < 13
    HOLD(layout->interpreters, _PyRuntimeState, interpreters.head);
    HOLD(layout->interpreter_next, PyInterpreterState, next);
    HOLD(layout->interpreter_threads, PyInterpreterState, threads.head);
    HOLD(layout->activation_frame, _PyCFrame, current_frame);
    HOLD(layout->activation_previous, _PyCFrame, previous);
    HOLD(layout->thread_activation, PyThreadState, cframe);
    HOLD(layout->thread_end_lock, PyThreadState, on_delete_data);
    HOLD(layout->frame_code, _PyInterpreterFrame, f_code);
    HOLD(PYTHON_FRAME_INSTRUCTION, _PyInterpreterFrame, prev_instr);
#else
    HOLD(PYTHON_TOLD_FREE_THREADED, _Py_DebugOffsets, free_threaded);
    HOLD(PYTHON_TOLD_INTERPRETERS, _Py_DebugOffsets, runtime_state.interpreters_head);
    HOLD(PYTHON_TOLD_INTERPRETER_NEXT, _Py_DebugOffsets, interpreter_state.next);
    HOLD(PYTHON_TOLD_INTERPRETER_THREADS, _Py_DebugOffsets, interpreter_state.threads_head);
    HOLD(layout->thread_frame, PyThreadState, current_frame);
    HOLD(layout->frame_code, _PyInterpreterFrame, f_executable);
    HOLD(PYTHON_FRAME_INSTRUCTION, _PyInterpreterFrame, instr_ptr);
#endif
    printf("held %d\n", held);
}
