runtime$target:::node-stat, pid$target:libuv.so*:uv_fs_stat:entry
{
    printf("%s %s\n", "looked", text_at[arg2]);
}

