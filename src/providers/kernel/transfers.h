/* For the rows of sysinfo and vminfo on block_bio_queue(bio), which fires in the thread that asks for a transfer. */
#pragma once

#define BIO "((struct bio *)arg0)"
#define BIO_READS "0"
#define BIO_WRITES "1"
/* A device that passes a transfer on to another does so while the thread has a `bio_list`, or else with a copy that has
 * no pages of its own. `kind` is one of the __PAGE_ constants of lib/io.d. */
#define TRANSFERS(operation, kind)                                                                                     \
    "block_bio_queue",                                                                                                 \
        "(" BIO "->bi_opf & 0xff) == " operation " && " BIO "->bi_iter.bi_size != 0 && " BIO                           \
        "->bi_vcnt != 0 && curthread->bio_list == NULL && __page_kind[" BIO "->bi_io_vec->bv_page] & (" kind ")"
