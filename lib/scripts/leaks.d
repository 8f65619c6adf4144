/* Blocks are followed where they are allocated, so the tracer receives only sums, and each stack once.
 *
 * Allocators call one another. The outermost call is the one that counts: what it allocates meanwhile is its own.
 * A call is known by its frame, the stack pointer at its entry, which is the same at its tail calls and its result. */
#pragma D option quiet
#pragma D option inlined=none
#pragma D option zdefs
#pragma D option maxframes=${FRAMES}
#pragma D option dynvarsize=${TABLE_SIZE}
#pragma D option aggsize=8m
#pragma D option strsize=4096

enum heap_record { STACK = 1, RELEASE, MAP, UNMAP, REMAP, THREAD };
enum heap_flag { PUTS_RESULT = 1, STAYS_IN_PLACE = 2, RESIZES = 4, HAS_JUMPED = 8, HAS_NESTED = 16 };

inline uint64_t SAMPLE = ${SAMPLE}; /* bytes for each block that is followed; 0 for all */
inline uint64_t CALL_REACH = 256 * 1024; /* a frame that is further below a call's is on another stack */
inline uint64_t SMALLEST_ARENA = 4096;
inline uint64_t LARGEST_HEADER = 4096;
inline uint64_t LONGEST_STRING = 4095;
inline uint64_t SIZES = 1 << 42;
inline uint64_t MOST_STACKS = (1 << 22) - 1;

inline uint64_t pages[uint64_t length] = (length + ${PAGE_BYTES} - 1) / ${PAGE_BYTES} * ${PAGE_BYTES};
/* A block is sampled with a chance of share[size] in SAMPLE, and stands for the others too. */
inline uint64_t share[uint64_t size] = size >= SAMPLE ? SAMPLE : size ? size : 1;
inline uint64_t bytes[uint64_t size] = size >= SAMPLE || !size ? size : SAMPLE;
inline int64_t blocks[uint64_t size] = SAMPLE * ${WEIGHT_OF_BLOCK} / share[size];

struct heap_call {
    uint64_t frame; /* 0 once it is over */
    uint64_t size;
    uint64_t probe;
    uint64_t flags;
};

/* A block is one word: the number of its stack times SIZES, plus its size. With the number 0 it is only a header that a
 * wrapper has put before a block, and the size is how far on that is. */
uint64_t live[${HEAP_TYPES}uint64_t];
uint64_t numbers[${HEAP_TYPES}uint64_t]; /* by ${STACK}hash */
uint64_t first_block[${HEAP_TYPES}uint64_t]; /* by the number of a stack: its address while it lives, if it may be an arena */
inline uint64_t stack_of[uint64_t block] = block >> 42;
inline uint64_t size_of[uint64_t block] = block & SIZES - 1;
self struct heap_call call;
self struct heap_call nested; /* the last that it made; once that is over, `size` is its block if it could hold ours */
self int64_t length;
self int is_counted, mapper; /* of a call to map memory; the second is its probe */
self uint64_t place, old_address, old_block, target, return_address;
this struct heap_call call;
this uint64_t frame, address, size, block, hash, stack;

inline int is_in_allocator = self->call.frame - uregs[R_SP] < CALL_REACH;
/* After a jump to code that may have no probes, only its return address on the stack shows that a call goes on. */
inline int has_ended_unseen = this->call.flags & HAS_JUMPED && *(userland uint64_t *)this->call.frame != self->return_address;

${OWNERS}
/* A block is forgotten at the entry, since by the return another thread may have been given its address. One from
 * before the attach is not in the table. */
allocator$target:::free,
allocator$target:::realloc,
allocator$target:::xallocx,
allocator$target:::reallocarray
/arg0/
{
    this->address = arg0;
    this->block = live[${HEAP}arg0];
    if (this->block && this->block < SIZES) {
        live[${HEAP}arg0] = 0;
        this->address += this->block;
        this->block = live[${HEAP}this->address];
    }
    if (this->block >= SIZES) {
        live[${HEAP}this->address] = 0;
        @freed[owner + stack_of[this->block]] = sum(bytes[size_of[this->block]]);
        if (SAMPLE) {
            @weights[owner + stack_of[this->block]] = sum(-blocks[size_of[this->block]]);
        }
        if (size_of[this->block] >= SMALLEST_ARENA && first_block[${HEAP}stack_of[this->block]] == this->address) {
            first_block[${HEAP}stack_of[this->block]] = 0;
            printf("%d %d %d %d\n", owner + RELEASE, this->address, size_of[this->block], stack_of[this->block]);
        }
    }
}

allocator$target:::malloc         { this->size = arg0; }
allocator$target:::calloc         { this->size = arg0 * arg1; }
allocator$target:::posix_memalign { this->size = arg2; }
allocator$target:::realloc,
allocator$target:::xallocx        { this->size = arg1; }
allocator$target:::reallocarray   { this->size = arg1 * arg2; }

allocator$target:::strdup,
allocator$target:::strndup
{
    this->size = probename == "strdup" || (uint64_t)arg1 > LONGEST_STRING ? LONGEST_STRING : arg1;
    this->size = this->size ? strlen(copyinstr(arg0, this->size)) + 1 : 1;
    if (this->size > LONGEST_STRING) {
        @too_long = count();
    }
}

/* While a call is under way, this one is nested in it or is its tail call. Otherwise it has ended unseen. */
allocator$target:::malloc,
allocator$target:::calloc,
allocator$target:::posix_memalign,
allocator$target:::realloc,
allocator$target:::xallocx,
allocator$target:::reallocarray,
allocator$target:::strdup,
allocator$target:::strndup
{
    this->frame = uregs[R_SP];
    this->call = self->call;
    if (this->call.frame) {
        if (this->call.flags & HAS_JUMPED && this->call.frame == this->frame && uregs[R_PC] - self->target <= 4) {
            @came_back[self->target] = sum(this->call.size);
            self->call.flags = this->call.flags & ~HAS_JUMPED;
        } else if (this->call.frame - this->frame >= CALL_REACH ||
                   (this->call.frame == this->frame && this->call.probe == id) || has_ended_unseen) {
            @unseen[this->call.flags & HAS_JUMPED ? self->target : 0] = sum(this->call.size);
            this->call.frame = 0;
        } else if (this->call.frame != this->frame) {
            self->call.flags = this->call.flags | HAS_NESTED;
            this->call.frame = this->frame;
            this->call.size = this->size;
            self->nested = this->call;
            this->call.frame = 1;
        }
    }
    if (!this->call.frame) {
        @calls = count();
        this->call.frame = this->frame;
        this->call.size = this->size;
        this->call.probe = id;
        this->call.flags = 0;
        self->call = this->call;
    } else {
        this->call.frame = 0;
    }
}

allocator$target:::posix_memalign,
allocator$target:::xallocx
/this->call.frame/
{
    self->call.flags = this->call.flags = probename == "xallocx" ? STAYS_IN_PLACE : PUTS_RESULT;
    self->place = arg0;
}

/* When resizing fails, the old block stays. */
allocator$target:::realloc,
allocator$target:::xallocx,
allocator$target:::reallocarray
/this->call.frame && this->size && this->block >= SIZES/
{
    self->call.flags = this->call.flags | RESIZES;
    self->old_address = this->address;
    self->old_block = this->block;
}

allocator$target:::jump
{
    this->frame = uregs[R_SP];
    this->call = self->call;
    if (this->call.frame == this->frame && !has_ended_unseen) {
        if (this->call.flags & HAS_JUMPED) {
            @came_back[self->target] = sum(this->call.size);
        }
        @jumped[(uint64_t)arg0] = sum(this->call.size);
        self->call.flags = this->call.flags | HAS_JUMPED;
        self->target = arg0;
        self->return_address = *(userland uint64_t *)this->call.frame;
    }
}

allocator$target:::unwind
{
    this->frame = uregs[R_SP];
    this->call = self->call;
    if (this->call.frame && this->call.frame - this->frame < CALL_REACH && !has_ended_unseen) {
        if (this->call.flags & HAS_JUMPED) {
            @came_back[self->target] = sum(this->call.size);
        }
        @results = count();
        self->call.frame = 0;
    }
}

allocator$target:::destroy
{
    @destroyed = count();
}

allocator$target:::result
{
    this->frame = uregs[R_SP];
    this->call = self->call;
    if (this->call.frame != this->frame) {
        if (this->call.frame && this->call.flags & HAS_NESTED) {
            this->size = this->call.size;
            this->call = self->nested;
            if (this->call.frame == this->frame) {
                this->call.frame = 0;
                this->call.size = this->call.size > this->size ? arg1 : 0;
                self->nested = this->call;
            }
        }
    } else if (has_ended_unseen) {
        @unseen[self->target] = sum(this->call.size);
        self->call.frame = 0;
    } else {
        @results = count();
        self->call.frame = 0;
        if (this->call.flags & HAS_JUMPED) {
            @came_back[self->target] = sum(this->call.size);
        }
        this->address = arg1;
        if (this->call.flags & PUTS_RESULT) {
            this->address = (int)arg1 ? 0 : *(userland uint64_t *)self->place;
        } else if (this->call.flags & STAYS_IN_PLACE) {
            this->address = arg1 >= this->call.size ? self->place : 0;
        }
        this->size = this->call.size < SIZES ? this->call.size : SIZES - 1;
        if (!this->address && this->call.flags & RESIZES) {
            this->address = self->old_address;
            this->size = size_of[self->old_block];
            this->stack = stack_of[self->old_block];
        } else if (this->address && (!SAMPLE || rand() * SAMPLE < share[this->size] << 31)) {
            this->hash = ${STACK}hash;
            this->stack = numbers[${HEAP}this->hash];
        }
    }
}

allocator$target:::result
/this->hash || this->stack/
{
    /* If the address is in the table, its last block was freed unseen, or is an arena that starts with this one. */
    this->block = live[${HEAP}this->address];
    if (this->block >= SIZES) {
        @freed[owner + stack_of[this->block]] = sum(bytes[size_of[this->block]]);
        if (SAMPLE) {
            @weights[owner + stack_of[this->block]] = sum(-blocks[size_of[this->block]]);
        }
        if (first_block[${HEAP}stack_of[this->block]] == this->address && size_of[this->block] > this->size) {
            first_block[${HEAP}stack_of[this->block]] = 0;
            printf("%d %d %d %d\n", owner + RELEASE, this->address, size_of[this->block], stack_of[this->block]);
        } else {
            @reused = count();
        }
    }

    live[${HEAP}this->address] = this->stack ? this->stack * SIZES + this->size : 1;
    this->block = live[${HEAP}this->address];
    if (!this->block) {
        this->stack = 0;
    } else if (!this->stack && (this->stack = new_number) > MOST_STACKS) {
        live[${HEAP}this->address] = this->stack = 0;
    } else if (this->block == 1) {
        numbers[${HEAP}this->hash] = this->stack;
        live[${HEAP}this->address] = this->stack * SIZES + this->size;
        if (this->size >= SMALLEST_ARENA) {
            first_block[${HEAP}this->stack] = this->address;
        }
        printf("%d %d %d %d", owner + STACK, this->address, this->size, this->stack);
        ${STACK}(${FRAMES});
    }
    if (!this->stack) {
        @missed = sum(bytes[this->size]);
    } else {
        @allocated[owner + this->stack] = sum(bytes[this->size]);
        if (SAMPLE) {
            @weights[owner + this->stack] = sum(blocks[this->size]);
        }
    }

    /* Where a wrapper's free() is inlined, only the address of its header is seen. */
    if (this->call.flags & HAS_NESTED) {
        this->call = self->nested;
        if (!this->call.frame && this->address - this->call.size - 1 < LARGEST_HEADER && !live[${HEAP}this->call.size]) {
            live[${HEAP}this->call.size] = this->address - this->call.size;
        }
    }
}

/* Mappings are few, and can be cut into pieces, so the tracer keeps those. What an allocator maps is not counted: its
 * blocks are. */
pid$target::mmap:entry
{
    if (self->is_counted && self->mapper == id) {
        @unseen_mappings = count();
    }
    self->mapper = id;
    self->length = pages[arg1];
    self->is_counted = arg3 & 0x20 /* MAP_ANONYMOUS */ && !is_in_allocator;
}

pid$target::sbrk:entry
{
    self->length = arg0;
    self->is_counted = arg0 > 0 && !is_in_allocator;
}

pid$target::mmap:result,
pid$target::sbrk:result
/self->length/
{
    if (arg1 != -1 && self->is_counted) {
        printf("%d %d %d %d", owner + MAP, arg1, self->length, ${STACK}hash);
        ${STACK}(${FRAMES});
    } else if (arg1 != -1 && self->length > 0) {
        printf("%d %d %d\n", owner + UNMAP, arg1, self->length);
    } else if (arg1 != -1) {
        printf("%d %d %d\n", owner + UNMAP, arg1 + self->length, -self->length);
    }
    self->length = self->is_counted = self->mapper = 0;
}

pid$target::munmap:entry
/arg0 % ${PAGE_BYTES} == 0/
{
    printf("%d %d %d\n", owner + UNMAP, arg0, pages[arg1]);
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
        printf("%d %d %d %d %d\n", owner + REMAP, self->moved, pages[self->moved_length], arg1, pages[self->new_length]);
    }
    self->moved = self->moved_length = self->new_length = 0;
}

/* After an exec the blocks are gone. */
pid$target::execve:entry,
pid$target::execveat:entry
/is_traced/
{
    @execs[owner] = sum(1);
${BEFORE_EXEC}}

pid$target::execve:result,
pid$target::execveat:result
/is_traced/
{
    @execs[owner] = sum(-1);
}
