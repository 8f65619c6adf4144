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

/* Only in the page cache does a page's `mapping` lie inside the inode that it names. Anonymous memory sets bit 0.
 * Shared memory is in that cache too, but its file system lacks FS_REQUIRES_DEV (1) and it is no block device. */
inline int __page_is_cached[struct page *P] =
    ((uintptr_t)P->mapping & 0xff00000000000007) == 0xff00000000000000 &&
    (uintptr_t)P->mapping->host + offsetof(struct inode, i_data) == (uintptr_t)P->mapping &&
    (P->mapping->host->i_sb->s_type->fs_flags & 1 || (P->mapping->host->i_mode & 0170000) == 0060000);
inline struct dentry *__page_dentry[struct page *P] = (struct dentry *)(
    __page_is_cached[P] && P->mapping->host->i_dentry.first != NULL
        ? (uintptr_t)P->mapping->host->i_dentry.first -
          (has_member(struct dentry, d_u) ? offsetof(struct dentry, d_u) : offsetof(struct dentry, d_alias))
        : 0);

/* From blk_status_t. */
inline int __block_errno[int status] =
    status == 0 ? 0 : status == 1 ? EOPNOTSUPP : status == 2 ? ETIMEDOUT : status == 3 ? ENOSPC :
    status == 4 ? ENOLINK : status == 5 ? EREMOTEIO : status == 6 ? EBADE : status == 7 ? ENODATA :
    status == 8 ? EILSEQ : EIO;

/* A request does not hold its outcome, so that comes from the probe's fourth argument. In cmd_flags, bit 0 marks a
 * write, bit 11 is REQ_SYNC and bit 19 is REQ_RAHEAD. */
translator bufinfo_t < struct request *R > {
    b_flags = (R->cmd_flags & 1 ? B_WRITE : B_READ) |
              ((R->cmd_flags & 1 ? !(R->cmd_flags & 1 << 11) : R->cmd_flags & 1 << 19) ? B_ASYNC : 0) |
              (__page_is_cached[R->bio->bi_io_vec->bv_page] ? B_PAGEIO : B_PHYS) | (arg3 != 0 ? B_ERROR : 0);
    b_bcount = R->__data_len;
    b_addr = (void *)R;
    b_lblkno = R->__sector - __request_device[R]->bd_start_sect;
    b_blkno = R->__sector;
    b_resid = arg3 != 0 ? R->__data_len : 0;
    b_bufsize = R->__data_len;
    b_iodone = (void *)R->bio->bi_end_io;
    b_error = arg3;
    b_edev = __request_device[R]->bd_dev;
};

translator devinfo_t < struct block_device *B > {
    dev_major = B->bd_dev >> 20;
    dev_minor = B->bd_dev & 0xfffff;
    dev_instance = has_member(struct block_device, bd_partno) ? B->bd_partno : B->__bd_flags.counter & 0xff;
    dev_name = stringof(B->bd_disk->disk_name);
    dev_statname = stringof(B->bd_device.kobj.name);
    dev_pathname = strjoin("/dev/", stringof(B->bd_device.kobj.name));
};
