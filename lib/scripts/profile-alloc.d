#pragma D option quiet
#pragma D option zdefs
#pragma D option unnamed
#pragma D option maxframes=256

/* A runtime hands each thread room for many objects at a time. The allocation that needs more is a sample, and stands
 * for all that room. .NET takes such samples itself, once it has been asked to: before it runs any of the program it
 * loads libSystem.Native.so, and then its compiler. */
this uint64_t bytes, hash;
this string runtime, type;

runtime$target:::*-present, pid$target:libSystem.Native.so:SystemNative_Abort:entry
{
    this->is_present = 1;
}

pid$target:libclrjit.so:jitStartup:entry
{
    trace(pid);
}

runtime$target:::java-allocate
{
    this->runtime = "Java";
    this->bytes = arg1;
    this->type = substr(__try_copyinstr(word[arg0 + 24] + 6, u16[word[arg0 + 24] + 4]), 1);
}

/* V8's young pages have 256 KB. Its collector takes those too, also on threads of its own. */
int node_collections[pid_t, int];
self int node_is_collecting, node_runs_code;
self uint64_t node_size, node_place, node_page;

runtime$target:::node-pause, runtime$target:::node-pause-done
/self->node_is_collecting != (probename == "node-pause")/
{
    self->node_runs_code = 1;
    self->node_is_collecting = probename == "node-pause";
    node_collections[pid, 0] = self->node_is_collecting;
    node_collections[pid, 1] += 1;
}

runtime$target:::node-large
{
    self->node_size = (int)arg0;
}

/* arg0 is where the block's size will be, and arg1 is 2 for the collector. */
runtime$target:::node-block
{
    self->node_place = (int)arg1 == 2 ? 0 : arg0;
}

/* With arg1, the result is a range in some page. Without, it says whether there was a next page: the first after a
 * collection is not asked for. */
runtime$target:::node-page, runtime$target:::node-large-done, runtime$target:::node-block-done
/!self->node_is_collecting && (self->node_runs_code || !node_collections[pid, 0])/
{
    this->runtime = "Node";
    if (probename == "node-page")
        this->bytes = (arg1 ? u8[arg0 + 16] && word[arg0] >> 18 != self->node_page : (char)arg0) ? 256 << 10 : 0;
    else if (probename == "node-large-done")
        this->bytes = arg0 ? self->node_size : 0;
    else
        this->bytes = (char)arg0 && self->node_place ? word[self->node_place] : 0;
    if (probename == "node-page" && arg1 && this->bytes)
        self->node_page = word[arg0] >> 18;
    self->node_size = self->node_place = 0;
}

runtime$target:::node-first-page
{
    this->runtime = "Node";
    this->bytes = 256 << 10;
}

/* Go's mallocgc() lies from arg4 to arg5, and keeps the type in its caller's frame. arg0 is a count of pages, or a
 * full span, and arg1 the frame pointer. The last three are the places in a span of how many slots are used, how many
 * were before, and their size. */
inline int go_is_allocator[uint64_t at] = at >= arg4 && at < arg5;
inline uint64_t go_type_1[uint64_t frame] = go_is_allocator[word[frame + 8]] ? word[word[frame] + 24] : 0;

runtime$target:::go-span, runtime$target:::go-large
{
    this->runtime = "Go";
    this->bytes = probename == "go-large" ? arg0 << 13 : (u16[arg0 + arg6] - u16[arg0 + arg7]) * word[arg0 + arg8];
}

/* CPython has no such room, so each of its blocks may be drawn. One of up to 512 bytes comes from a pool of 16 KB, whose
 * head tells their size twice. The process engine passes over all but one in 256 of those by itself. Larger ones come
 * from the C library. */
inline uint64_t py_pool = arg0 & ~0x3fff;
inline uint64_t py_size = 16 * (u32[py_pool + 36] + 1);

runtime$target:::python-block
{
    this->bytes = rand() % (__skip_firings(rand() % 511) ? 512 : 128 << 10);
    this->bytes = this->bytes < 512 && this->bytes < py_size && py_pool == (arg1 & ~0x3fff) &&
        u32[py_pool + 44] == 0x4000 - py_size ? 128 << 10 : 0;
    @pooled = count();
}

pid$target:libc.so.6:malloc:entry, pid$target:ld-musl*:malloc:entry
{
    this->bytes = arg0;
}

/* musl's calloc() calls malloc(), and so does a realloc() of nothing in glibc. */
pid$target:libc.so.6:calloc:entry
{
    this->bytes = arg0 * arg1;
}

${REALLOCS}
/arg0 || probemod != "libc.so.6"/
{
    this->bytes = arg1;
}

/* A megabyte of pools, which counts only if their blocks cannot. */
pid$target:libc.so.6:mmap:entry, pid$target:ld-musl*:mmap:entry
/arg1 == 1 << 20 && (int)arg3 == 0x22/
{
    this->runtime = "pools";
    this->bytes = arg1;
}

/* Only some of the smaller samples are worth a stack, and they stand for the rest. */
${PROBES}
{
    this->bytes = this->bytes >= 1 << 40 ? 0 : this->bytes >= 128 << 10 ? this->bytes :
        rand() % (128 << 10) < this->bytes ? 128 << 10 : 0;
}

runtime$target:::go-span, runtime$target:::go-large
/this->bytes/
{
    this->go_type = go_type_1[arg1] | go_type_1[word[arg1]] | go_type_1[word[word[arg1]]];
    this->type = this->go_type ? go_type_name[this->go_type] : "[bytes]";
}

/* In CPython and Node an object has no type yet. That is added to @types later, under the hash of this stack. */
${PROBES}, runtime$target:::python-block
/this->bytes/
{
    this->hash = this->runtime == "" || this->runtime == "Node" ? jstackhash : 0;
    @stacks[pid, this->hash, this->type, execname, this->runtime, jstack(256)] = sum(this->bytes);
}
