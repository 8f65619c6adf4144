/* The arguments of the io provider. */

inline int B_ERROR = 0x4;
inline int B_PAGEIO = 0x10; /* to or from the page cache */
inline int B_PHYS = 0x20;   /* to or from a process's own memory */
inline int B_READ = 0x40;
inline int B_WRITE = 0x100;
inline int B_ASYNC = 0x400; /* nobody waits for it: read-ahead or write-back */

typedef struct bufinfo {
    int b_flags;
    size_t b_bcount;
    void *b_addr;      /* of the struct request */
    uint64_t b_lblkno; /* in sectors of 512 bytes, from the start of the partition */
    uint64_t b_blkno;  /* from the start of the disk */
    size_t b_resid;
    size_t b_bufsize;
    void *b_iodone;
    int b_error;
    dev_t b_edev;
} bufinfo_t;

typedef struct devinfo {
    int dev_major;
    int dev_minor;
    int dev_instance;    /* the number of the partition, or 0 */
    string dev_name;     /* of the disk, such as sda */
    string dev_statname; /* as iostat shows it, such as sda1 */
    string dev_pathname;
} devinfo_t;

inline struct block_device *__request_device[struct request *R] = R->part != NULL ? R->part : R->q->disk->part0;

/* The first page of a folio. Each of the others has its address plus 1, or in newer kernels a mask that gives it. */
inline uintptr_t __head_from[uintptr_t page, uintptr_t word] =
    !(word & 1) ? page : word >> 32 == 0xffffffff ? page & word : word - 1;
inline struct page *__head[struct page *P] = (struct page *)__head_from[
    (uintptr_t)P, has_member(struct page, compound_head) ? P->compound_head : P->compound_info];

/* Only in the page cache does a page's `mapping` lie inside the inode that it names. Anonymous memory sets bit 0.
 * Shared memory is in that cache too, but its file system lacks FS_REQUIRES_DEV (1) and it is no block device. */
inline struct inode *__inode_with[struct address_space *M] = (struct inode *)(
    ((uintptr_t)M & 0xff00000000000007) == 0xff00000000000000 &&
    (uintptr_t)M->host + offsetof(struct inode, i_data) == (uintptr_t)M &&
    (M->host->i_sb->s_type->fs_flags & 1 || (M->host->i_mode & 0170000) == 0060000) ? (uintptr_t)M->host : 0);
inline struct inode *__page_inode[struct page *P] =
    (struct inode *)(P != NULL ? (uintptr_t)__inode_with[__head[P]->mapping] : 0);
inline struct dentry *__inode_dentry[struct inode *I] = (struct dentry *)(
    I != NULL && I->i_dentry.first != NULL
        ? (uintptr_t)I->i_dentry.first -
          (has_member(struct dentry, d_u) ? offsetof(struct dentry, d_u) : offsetof(struct dentry, d_alias))
        : 0);
inline struct dentry *__page_dentry[struct page *P] = __inode_dentry[__page_inode[P]];

/* What a page that is being transferred holds, or 0 for direct I/O and the kernel's own memory. One that comes from swap
 * is locked and in no mapping yet, and one that goes there is being written back. */
inline int __PAGE_OF_FILE = 1;
inline int __PAGE_OF_PROGRAM = 2;
inline int __PAGE_OF_SWAP = 4;
inline int __PAGE_OF_DEVICE = 8;
inline int __is_swapping[struct page *P, uint64_t flags] =
    flags >> pageflags`PG_swapbacked & 1 &&
    (flags >> pageflags`PG_writeback & 1 || flags >> pageflags`PG_locked & 1 && P->mapping == NULL);
inline int __kind_with[struct page *P, struct inode *I] =
    I == NULL ? (__is_swapping[P, *(uint64_t *)P] ? __PAGE_OF_SWAP : 0) :
    (I->i_mode & 0170000) == 0060000 ? __PAGE_OF_DEVICE :
    (I->i_mode & 0170000) == 0100000 && I->i_mode & 0111 ? __PAGE_OF_PROGRAM : __PAGE_OF_FILE;
inline int __page_kind[struct page *P] = __kind_with[__head[P], __page_inode[P]];

/* In wait-start and wait-done the request may be gone. Its address is then odd, and the thread's note of it is read. */
inline int __IO_REQUEST = 0;
inline int __IO_FLAGS = 1;
inline int __IO_LENGTH = 2;
inline int __IO_SECTOR = 3;
inline int __IO_DEVICE = 4;
inline int __IO_PAGE = 5;
inline int __is_awaited[struct request *R] = (uintptr_t)R & 1;
inline uint64_t __io_flags[struct request *R] =
    __is_awaited[R] ? __awaited_transfer(curthread, __IO_FLAGS) : R->cmd_flags;
inline uint64_t __io_length[struct request *R] =
    __is_awaited[R] ? __awaited_transfer(curthread, __IO_LENGTH) : R->__data_len;
inline uint64_t __io_sector[struct request *R] =
    __is_awaited[R] ? __awaited_transfer(curthread, __IO_SECTOR) : R->__sector;
inline struct block_device *__io_device[struct request *R] = (struct block_device *)(
    __is_awaited[R] ? __awaited_transfer(curthread, __IO_DEVICE) : (uintptr_t)__request_device[R]);
inline struct page *__io_page[struct request *R] = (struct page *)(
    __is_awaited[R] ? __awaited_transfer(curthread, __IO_PAGE) : (uintptr_t)R->bio->bi_io_vec->bv_page);

/* From blk_status_t. */
inline int __block_errno[int status] =
    status == 0 ? 0 : status == 1 ? EOPNOTSUPP : status == 2 ? ETIMEDOUT : status == 3 ? ENOSPC :
    status == 4 ? ENOLINK : status == 5 ? EREMOTEIO : status == 6 ? EBADE : status == 7 ? ENODATA :
    status == 8 ? EILSEQ : EIO;

/* In cmd_flags, bit 0 marks a write, bit 11 is REQ_SYNC and bit 19 is REQ_RAHEAD. */
inline int __direction_flags[uint64_t flags] =
    (flags & 1 ? B_WRITE : B_READ) | ((flags & 1 ? !(flags & 1 << 11) : flags & 1 << 19) ? B_ASYNC : 0);

/* A request does not hold its outcome, so that comes from the probe's fourth argument. */
translator bufinfo_t < struct request *R > {
    b_flags = __io_length[R] == 0 ? 0 : __direction_flags[__io_flags[R]] |
              (__page_inode[__io_page[R]] != NULL ? B_PAGEIO : B_PHYS) | (arg3 != 0 ? B_ERROR : 0);
    b_bcount = __io_length[R];
    b_addr = (void *)((uintptr_t)R & ~1);
    b_lblkno = __io_device[R] != NULL ? __io_sector[R] - __io_device[R]->bd_start_sect : 0;
    b_blkno = __io_sector[R];
    b_resid = arg3 != 0 ? __io_length[R] : 0;
    b_bufsize = __io_length[R];
    b_iodone = (void *)(__is_awaited[R] ? 0 : (uintptr_t)R->bio->bi_end_io);
    b_error = arg3;
    b_edev = __io_device[R] != NULL ? __io_device[R]->bd_dev : 0;
};

translator devinfo_t < struct block_device *B > {
    dev_major = B != NULL ? (int)(B->bd_dev >> 20) : -1;
    dev_minor = B != NULL ? (int)(B->bd_dev & 0xfffff) : -1;
    dev_instance =
        B == NULL ? -1 : has_member(struct block_device, bd_partno) ? B->bd_partno : B->__bd_flags.counter & 0xff;
    dev_name = B != NULL ? stringof(B->bd_disk->disk_name) : "<none>";
    dev_statname = B != NULL ? stringof(B->bd_device.kobj.name) : "<none>";
    dev_pathname = B != NULL ? strjoin("/dev/", stringof(B->bd_device.kobj.name)) : "<none>";
};
