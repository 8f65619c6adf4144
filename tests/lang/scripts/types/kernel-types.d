BEGIN
{
    printf("%d %d\n", sizeof(struct list_head), offsetof(struct list_head, prev));
    printf("%s\n", stringof(curthread->comm) == execname ? "same name" : "another name");
    printf("%d\n", curthread->group_leader->tgid == curthread->tgid);
    exit(0);
}
