/* Blocks are followed where they are allocated, so the tracer receives only sums, and each stack once.
 *
 * Allocators call one another. The innermost call is the one that counts: it replaces what the outer one noted, and
 * that then ends unnoticed. Two names for one function are harmless for the same reason. */
#pragma D option quiet
#pragma D option zdefs
#pragma D option maxframes=${FRAMES}
#pragma D option dynvarsize=${TABLE_SIZE}
#pragma D option aggsize=8m

struct heap_block {
    uint64_t stack;
    uint64_t size;
};

struct heap_call {
    uint64_t frame;   /* the stack pointer at its entry; 0 once it is over */
    uint64_t address; /* where posix_memalign() puts its result, or the block that is being resized */
    struct heap_block block;
};

struct heap_block live[uint64_t];
int described[uint64_t];
self struct heap_call call;
self struct heap_call resizing;
this struct heap_call call;
this struct heap_block block;
this uint64_t address;

pid$target::malloc:entry,
pid$target::valloc:entry,
pid$target::pvalloc:entry,
pid$target::mallocx:entry,
pid$target::_Zn[wa]m:entry,
pid$target::_Zn[wa]mRKSt9nothrow_t:entry,
pid$target::_Zn[wa]mSt11align_val_t*:entry
{
    this->call.frame = uregs[R_SP];
    this->call.block.size = arg0;
    self->call = this->call;
}

pid$target::calloc:entry
{
    this->call.frame = uregs[R_SP];
    this->call.block.size = arg0 * arg1;
    self->call = this->call;
}

pid$target::memalign:entry,
pid$target::aligned_alloc:entry
{
    this->call.frame = uregs[R_SP];
    this->call.block.size = arg1;
    self->call = this->call;
}

pid$target::posix_memalign:entry
{
    this->call.frame = uregs[R_SP];
    this->call.block.size = arg2;
    this->call.address = arg0;
    self->call = this->call;
}

pid$target::realloc:entry,
pid$target::rallocx:entry
{
    this->call.frame = uregs[R_SP];
    this->call.block.size = arg1;
    self->call = this->call;
    this->call.address = arg1 ? arg0 : 0;
    this->call.block = live[arg0];
    self->resizing = this->call;
}

/* A block is forgotten at the entry, since by the return another thread may have been given its address. One from
 * before the attach is not in the table. */
pid$target::free:entry,
pid$target::free_sized:entry,
pid$target::free_aligned_sized:entry,
pid$target::realloc:entry,
pid$target::rallocx:entry,
pid$target::dallocx:entry,
pid$target::sdallocx:entry,
pid$target::_Zd[la]Pv:entry,
pid$target::_Zd[la]Pvm:entry,
pid$target::_Zd[la]PvRKSt9nothrow_t:entry,
pid$target::_Zd[la]PvSt11align_val_t*:entry,
pid$target::_Zd[la]PvmSt11align_val_t:entry
/arg0/
{
    this->block = live[arg0];
    if (this->block.stack) {
        live[arg0] = 0;
        @freed[this->block.stack] = sum(this->block.size);
    }
}

pid$target::malloc:result,
pid$target::calloc:result,
pid$target::realloc:result,
pid$target::memalign:result,
pid$target::aligned_alloc:result,
pid$target::posix_memalign:result,
pid$target::valloc:result,
pid$target::pvalloc:result,
pid$target::mallocx:result,
pid$target::rallocx:result,
pid$target::_Zn[wa]m:result,
pid$target::_Zn[wa]mRKSt9nothrow_t:result,
pid$target::_Zn[wa]mSt11align_val_t*:result
{
    this->address = 0;
    this->call = self->call;
    if (this->call.frame == uregs[R_SP]) {
        self->call.frame = 0;
        this->address = arg1;
        this->block.stack = ustackhash;
        this->block.size = this->call.block.size;
    }
}

/* It may have called malloc(), which has then counted the block. */
pid$target::posix_memalign:result
/this->call.frame == uregs[R_SP]/
{
    this->address = (int)arg1 ? 0 : *(uint64_t *)copyin(this->call.address, 8);
}

/* When resizing fails, the old block stays. */
pid$target::realloc:result,
pid$target::rallocx:result
/!arg1 && self->resizing.frame == uregs[R_SP] && self->resizing.block.stack/
{
    this->address = self->resizing.address;
    this->block = self->resizing.block;
    self->resizing = 0;
}

pid$target::malloc:result,
pid$target::calloc:result,
pid$target::realloc:result,
pid$target::memalign:result,
pid$target::aligned_alloc:result,
pid$target::posix_memalign:result,
pid$target::valloc:result,
pid$target::pvalloc:result,
pid$target::mallocx:result,
pid$target::rallocx:result,
pid$target::_Zn[wa]m:result,
pid$target::_Zn[wa]mRKSt9nothrow_t:result,
pid$target::_Zn[wa]mSt11align_val_t*:result
/this->address/
{
    live[this->address] = this->block;
    if (!live[this->address].stack) {
        @missed[0] = sum(this->block.size);
    } else {
        @allocated[this->block.stack] = sum(this->block.size);
        if (!described[this->block.stack]) {
            described[this->block.stack] = 1;
            trace(this->block.stack);
            ustack(${FRAMES});
        }
    }
}

/* Mappings are few, and can be cut into pieces, so the tracer keeps those. What an allocator maps is not counted: its
 * blocks are. */
pid$target::mmap:entry
{
    self->length = arg1;
    self->is_counted = (arg3 & 0x20 /* MAP_ANONYMOUS */) && self->call.frame < uregs[R_SP];
}

pid$target::mmap:result
/self->length/
{
    if (arg1 != -1) {
        printf("%d %d %d", arg1, self->length, self->is_counted ? ustackhash : 0);
        ustack(${FRAMES});
    }
    self->length = self->is_counted = 0;
}

pid$target::munmap:entry
/arg0 % ${PAGE_BYTES} == 0/
{
    printf("%d %d", arg0, arg1);
}

pid$target::mremap:entry
{
    self->moved = arg0;
    self->moved_length = arg1;
    self->new_length = arg2;
}

pid$target::mremap:result
/self->moved/
{
    if (arg1 != -1) {
        printf("%d %d %d %d", self->moved, self->moved_length, arg1, self->new_length);
    }
    self->moved = self->moved_length = self->new_length = 0;
}

/* After an exec the blocks are gone, and the probes with them. A child of vfork() runs these probes too. */
pid$target::execve:entry,
pid$target::execveat:entry
/ppid != $target/
{
    @execs[0] = sum(1);
}

pid$target::execve:result,
pid$target::execveat:result
/ppid != $target/
{
    @execs[0] = sum(-1);
}
