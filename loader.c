/* backsaw._loader starts any module of the compiled core. mypyc would make a library for each, to build and to open. */
#include <Python.h>
#include <marshal.h>
#include <sys/mman.h>

#include "allocator.h"
#include "contents.h" /* which setup.py writes */

#define CORE "backsaw._core__mypyc"

static PyObject *contents(PyObject *self, PyObject *unused) {
    return PyMarshal_ReadObjectFromString((const char *)CONTENTS, sizeof CONTENTS);
}

/* The core keeps the function that starts a.b in the capsule init_a___b. */
static PyObject *start(PyObject *self, PyObject *name) {
    PyObject *core = PyImport_ImportModule(CORE);
    PyObject *mangled = core ? PyObject_CallMethod(name, "replace", "ss", ".", "___") : NULL;
    PyObject *key = mangled ? PyUnicode_FromFormat("init_%U", mangled) : NULL;
    PyObject *capsule = key ? PyObject_GetAttr(core, key) : NULL;
    PyObject *(*function)(void) = capsule ? PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)) : NULL;
    Py_XDECREF(core);
    Py_XDECREF(mangled);
    Py_XDECREF(key);
    Py_XDECREF(capsule);
    return function ? function() : NULL;
}

#if defined MADV_HUGEPAGE && defined __GLIBC__
#include <malloc.h>

#define HUGE_PAGE ((size_t)2 << 20)

/* Cuts arenas from huge pages. Python's own function frees them, which unmaps any range. */
static void *new_arena(void *context, size_t size) {
    static char *next, *end;
    if ((size_t)(end - next) < size) {
        size_t room = (size + HUGE_PAGE - 1) & -HUGE_PAGE, mapped = room + HUGE_PAGE;
        char *first = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (first == MAP_FAILED)
            return NULL;
        next = first + (-(uintptr_t)first & (HUGE_PAGE - 1));
        end = next + room;
        munmap(first, next - first);
        munmap(end, first + mapped - end);
        madvise(next, room, MADV_HUGEPAGE);
    }
    next += size;
    return next - size;
}

/* Larger objects come from malloc. This grows its heap, and keeps for good the part before the first huge page. */
static void extend_heap(size_t size) {
    mallopt(M_MMAP_THRESHOLD, 4 * size);
    mallopt(M_TRIM_THRESHOLD, 8 * size);
    char *first = malloc(size + HUGE_PAGE);
    if (first != NULL) {
        size_t gap = -(uintptr_t)first & (HUGE_PAGE - 1);
        madvise(first + gap, size, MADV_HUGEPAGE);
        first = realloc(first, gap + 1);
    }
}

static PyObject *use_huge_pages(PyObject *self, PyObject *unused) {
    PyObjectArenaAllocator allocator;
    PyObject_GetArenaAllocator(&allocator);
    allocator.alloc = new_arena;
    PyObject_SetArenaAllocator(&allocator);
    extend_heap(HUGE_PAGE);
    Py_RETURN_NONE;
}

#else

static PyObject *use_huge_pages(PyObject *self, PyObject *unused) { Py_RETURN_NONE; }

#endif

static PyObject *allocate_in_order(PyObject *self, PyObject *unused) {
#if defined(MADV_HUGEPAGE) && !defined(Py_GIL_DISABLED)
    void *memory = region ? NULL : new_arena(NULL, REGION_SIZE);
    if (memory)
        allocate_from(memory);
#endif
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"contents", contents, METH_NOARGS, "MODULES, PACKAGES, SOURCES and REGEXES of backsaw.compiled."},
    {"start", start, METH_O, "Makes and runs a compiled module."},
    {"use_huge_pages", use_huge_pages, METH_NOARGS, "Spares new objects the page faults of small pages."},
    {"allocate_in_order", allocate_in_order, METH_NOARGS, "From now on, small objects come from allocator.h."},
    {NULL},
};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "backsaw._loader", NULL, 0, methods};

PyMODINIT_FUNC PyInit__loader(void) { return PyModuleDef_Init(&module); }
