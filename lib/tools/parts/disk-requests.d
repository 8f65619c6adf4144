#pragma D option dynvarsize=16m

/* A transfer belongs to the process that queued it. One that is written back from the page cache belongs to the last
 * to write to the file. */
struct request_note {
    uint64_t start, bytes, sector;
    struct owner owner;
};

struct owner last_writer[struct inode *], queued_by[struct bio *];
struct request_note requests[uintptr_t];
this struct request_note request;

inline int is_kernel_thread = curpsinfo->pr_flag & SSYS;

sdt:::writeback_dirty_folio
/args[1] != NULL && (args[1]->host->i_mode & 0170000) == 0100000/
{
    if (is_watched)
        last_writer[args[1]->host] = xlate < struct owner > (curthread);
    else
        last_writer[args[1]->host] = 0;
}

/* A transfer begins a request, or joins one. The clauses that follow have this->bio and this->owner. */
sdt:::block_getrq, sdt:::block_bio_frontmerge, sdt:::block_bio_backmerge
{
    this->bio = (struct bio *)arg0;
    this->is_write = (this->bio->bi_opf & 0xff) == 1 && this->bio->bi_iter.bi_size != 0;
    this->inode = __page_inode[(struct page *)(this->is_write ? (uintptr_t)this->bio->bi_io_vec->bv_page : 0)];
    this->owner = last_writer[this->inode];
    if (is_watched && !(is_kernel_thread && this->owner.is_known))
        this->owner = xlate < struct owner > (curthread);
}

/* A request belongs to the owner of its first transfer. */
sdt:::block_getrq, sdt:::block_bio_frontmerge
{
    if (this->owner.is_known && (this->bio->bi_opf & 0xff) <= 1 && this->bio->bi_iter.bi_size != 0)
        queued_by[this->bio] = this->owner;
    else
        queued_by[this->bio] = 0;
}

/* A request that the driver had no room for starts again, and keeps its note. */
io:::start
/requests[arg0].start == 0/
{
    this->owner = queued_by[((struct request *)arg0)->bio];
    queued_by[((struct request *)arg0)->bio] = 0;
    if (owner_is_watched) {
        this->request.start = timestamp;
        this->request.bytes = args[0]->b_bcount;
        this->request.sector = args[0]->b_lblkno;
        this->request.owner = this->owner;
        requests[arg0] = this->request;
        unfinished++;
    }
}

/* For the clauses that follow, this->request.start is 0 unless the request is one to show. */
io:::done
{
    this->request = requests[arg0];
    this->owner = this->request.owner;
    this->direction = args[0]->b_flags & B_READ ? "read" : "write";
    if (this->request.start) {
        requests[arg0] = 0;
        unfinished--;
    }
}
