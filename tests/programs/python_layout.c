/* Prints each offset in which Fathom's layout of CPython differs from the headers that this is compiled with. */
#define Py_BUILD_CORE
#include <Python.h>

#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>

#include "managed/python/layout.h"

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

int main(void)
{
    const struct python_layout *layout = python_layout_of(PY_MAJOR_VERSION, PY_MINOR_VERSION);
    hold_constants();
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
