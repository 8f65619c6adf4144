/* Which package a CPU is in, for cpu.d. */

inline struct cpuinfo_x86 *__cpu_details[int C] = (struct cpuinfo_x86 *)((uintptr_t)&`cpu_info + __cpu_offset[C]);
inline int __cpu_package[int C] =
    has_member(struct cpuinfo_x86, topo) ? __cpu_details[C]->topo.pkg_id : __cpu_details[C]->phys_proc_id;
