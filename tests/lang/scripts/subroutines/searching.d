BEGIN
{
    s = "mississippi";
    printf("%d %d\n", strlen(s), strlen(""));
    printf("%d %d %d %d\n", index(s, "ss"), index(s, "ss", 3), rindex(s, "ss"), index(s, "z"));
    printf("%s %s %s\n", strchr(s, 'p'), strrchr(s, 's'), strstr(s, "sis"));
    printf("%d %d\n", strchr(s, 'z') == NULL, strstr(s, "pip") == NULL);
    exit(0);
}
