/* Processors. */

typedef struct cpuinfo {
    int cpu_id;
    int cpu_pset; /* Linux has no processor sets: every CPU is in set 0 */
    int cpu_chip; /* the package */
    int cpu_lgrp; /* the NUMA node */
} cpuinfo_t;

inline uintptr_t __cpu_offset[int C] = ((uintptr_t *)&`__per_cpu_offset)[C];

translator cpuinfo_t < int C > {
    cpu_id = C;
    cpu_pset = 0;
    cpu_chip = __cpu_package[C];
    cpu_lgrp = *(int *)((uintptr_t)&`numa_node + __cpu_offset[C]);
};

inline cpuinfo_t *curcpu = xlate < cpuinfo_t * > ((int)cpu);
inline int pset = curcpu->cpu_pset;
inline int chip = curcpu->cpu_chip;
inline int lgrp = curcpu->cpu_lgrp;
