/* arg2 and arg3 bound the descriptors of Go's types. One has its flags at 20, its kind at 23, and at 40 the place of its
 * name, which may have a star too many. */
inline uint64_t go_name_at[uint64_t type] = arg2 + u32[type + 40];
inline string go_type_name[uint64_t type] = type < arg2 || type >= arg3 || u8[go_name_at[type] + 1] > 127 ? "[unknown]" :
    substr(__try_copyinstr(go_name_at[type] + 2, u8[go_name_at[type] + 1]), u8[type + 20] & 2 ? 2 : 1);

