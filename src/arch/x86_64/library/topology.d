/* What kind a CPU is, and which package it is in, for cpu.d. */

inline struct cpuinfo_x86 *__cpu_details[int C] = (struct cpuinfo_x86 *)((uintptr_t)&`cpu_info + __cpu_offset[C]);
inline int __cpu_package[int C] =
    has_member(struct cpuinfo_x86, topo) ? __cpu_details[C]->topo.pkg_id : __cpu_details[C]->phys_proc_id;

inline string __cpu_type = "x86_64";
inline string __cpu_fpu_type = "i387 compatible";
inline int __cpu_megahertz = `cpu_khz / 1000;
