/* Processors. */

typedef struct processor_info {
    string pi_processor_type; /* as `uname -m` */
    string pi_fputypes;
    int pi_clock; /* the nominal rate, in MHz */
} processor_info_t;

typedef struct cpuinfo {
    int cpu_id;
    int cpu_pset; /* Linux has no processor sets: every CPU is in set 0 */
    int cpu_chip; /* the package */
    int cpu_lgrp; /* the NUMA node */
    processor_info_t cpu_info;
} cpuinfo_t;

inline uintptr_t __cpu_offset[int C] = ((uintptr_t *)&`__per_cpu_offset)[C];

translator processor_info_t < int C > {
    pi_processor_type = __cpu_type;
    pi_fputypes = __cpu_fpu_type;
    pi_clock = __cpu_megahertz;
};

translator cpuinfo_t < int C > {
    cpu_id = C;
    cpu_pset = 0;
    cpu_chip = __cpu_package[C];
    cpu_lgrp = *(int *)((uintptr_t)&`numa_node + __cpu_offset[C]);
    cpu_info = xlate < processor_info_t > (C);
};

inline cpuinfo_t *curcpu = xlate < cpuinfo_t * > ((int)cpu);
inline int pset = curcpu->cpu_pset;
inline int chip = curcpu->cpu_chip;
inline int lgrp = curcpu->cpu_lgrp;
