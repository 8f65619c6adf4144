/* The vminfo provider: a probe for each event that Solaris counts for vmstat. arg0 is how much to add. */
#include "providers/kernel/tracepoint.h"
#include "providers/kernel/transfers.h"

#include "base/file.h"
#include "machine/kernel_abi.h"
#include "machine/page.h"

#include <linux/perf_event.h>
#include <stdlib.h>

extern const struct provider vminfo_provider;

/* The kernel also touches a process's memory just to see whether it is there, and does not serve such a fault. The
 * probe's own read of the count raises it by one. */
#define SERVED_FOR_KERNEL "arg0 >= 0 && curthread->pagefault_disabled <= 1"

#define PAGES COUNTS("(" BIO "->bi_iter.bi_size + " TEXT_OF(PAGE_BYTES) " - 1) / " TEXT_OF(PAGE_BYTES))
#define ANY_PAGE "__PAGE_OF_FILE | __PAGE_OF_PROGRAM | __PAGE_OF_SWAP"

/* The multi-generation LRU got the tracepoint in Linux 6.7, which also took an argument from another. */
static const char *hides_reclaim(const struct btf *types)
{
    enum { ARGUMENTS_BEFORE = 8 };
    SCOPED(text_free) struct text setting = {0};
    if (tracepoint_count_arguments(types, "mm_vmscan_lru_isolate") < ARGUMENTS_BEFORE)
        return NULL;
    error_free(file_read("/sys/kernel/mm/lru_gen/enabled", 64, &setting));
    return strtoul(text_string(&setting), NULL, 0) & 1
               ? "before Linux 6.7, the multi-generation LRU reclaims pages without a tracepoint"
               : NULL;
}

static const struct tracepoint_probe rows[] = {
    {"as_fault", "page_fault_user", "!" D_FAULT_IS_OF_PROTECTION, COUNTS("1")},
    {"as_fault", "page_fault_kernel", "!" D_FAULT_IS_OF_PROTECTION " && " SERVED_FOR_KERNEL, COUNTS("1")},
    {"prot_fault", "page_fault_user", D_FAULT_IS_OF_PROTECTION, COUNTS("1")},
    {"prot_fault", "page_fault_kernel", D_FAULT_IS_OF_PROTECTION " && " SERVED_FOR_KERNEL, COUNTS("1")},

    {"pgin", TRANSFERS(BIO_READS, ANY_PAGE), COUNTS("1")},
    {"pgpgin", TRANSFERS(BIO_READS, ANY_PAGE), PAGES},
    {"fspgin", TRANSFERS(BIO_READS, "__PAGE_OF_FILE"), PAGES},
    {"execpgin", TRANSFERS(BIO_READS, "__PAGE_OF_PROGRAM"), PAGES},
    {"anonpgin", TRANSFERS(BIO_READS, "__PAGE_OF_SWAP"), PAGES},
    {"pgout", TRANSFERS(BIO_WRITES, ANY_PAGE), COUNTS("1")},
    {"pgpgout", TRANSFERS(BIO_WRITES, ANY_PAGE), PAGES},
    {"fspgout", TRANSFERS(BIO_WRITES, "__PAGE_OF_FILE"), PAGES},
    {"execpgout", TRANSFERS(BIO_WRITES, "__PAGE_OF_PROGRAM"), PAGES},
    {"anonpgout", TRANSFERS(BIO_WRITES, "__PAGE_OF_SWAP"), PAGES},

    /* mm_vmscan_lru_shrink_inactive(node, scanned, reclaimed, ...) */
    {"scan", "mm_vmscan_lru_shrink_inactive", "arg1 != 0", COUNTS("arg1"), .obstacle = hides_reclaim},
    {"dfree", "mm_vmscan_lru_shrink_inactive", "arg2 != 0", .order = 1, COUNTS("arg2"), .obstacle = hides_reclaim},
};

static const struct absent_probes absent[] = {
    {"zfod", "Linux's tracepoints do not say how a fault was served; as_fault includes these"},
    {"cow_fault", "Linux's tracepoints do not say how a fault was served; prot_fault includes these"},
    {"anonfree execfree fsfree", "Linux does not say which kind of page it freed; dfree counts them all"},
    {"pgrec pgfrec", "Linux does not take pages back from its free lists"},
    {"swapin swapout pgswapin pgswapout", "Linux does not swap whole processes; use anonpgin and anonpgout"},
    {"kernel_asflt pgrrun rev softlock", "Linux has no tracepoint for that"},
    {0},
};

/* No tracepoint knows that a fault had to wait for a device, but a counter does. */
static void offer_major_faults(struct provider_context *context, struct search *search)
{
    static const struct probe_argument arguments[] = {{"uint64_t"}, {"uint64_t *"}};
    static const struct sample_site site = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, .period = 1,
                                            .every_cpu = true, .is_count = true};
    struct probe *probe = table_get(context->shared, "maj_fault");
    if (!probe) {
        probe = ARENA_NEW(context->arena, struct probe);
        *probe = (struct probe){FIRST_ID_VMINFO + COUNT_OF(rows),
                                {vminfo_provider.name, "vmlinux", "major_faults", "maj_fault"},
                                .arguments = arguments,
                                .argument_count = COUNT_OF(arguments),
                                .sites = provider_one_site(context, (struct site){SITE_SAMPLE, .sample = site})};
        table_put(context->shared, context->arena, "maj_fault", probe);
    }
    search_offer(search, probe);
}

static struct error *match(struct provider_context *context, struct search *search)
{
    TRY(tracepoint_match(context, search, &vminfo_provider, rows, COUNT_OF(rows)));
    offer_major_faults(context, search);
    return NULL;
}

static bool explain(struct provider_context *context, const struct search *search, struct mismatch *out)
{
    return tracepoint_explain(context, search, rows, COUNT_OF(rows), absent, out);
}

const struct provider vminfo_provider = {"vminfo", FIRST_ID_VMINFO, match, explain};
