/* Fires on one ioctl code only, and shows what comes with it. */
#pragma D option quiet

inline unsigned int HELLO_SAY = 0xc0206801;

fbt:hello:hello_ioctl:entry
/args[1] == HELLO_SAY/
{
    printf("%s sends \"%s\" to %s\n", execname, copyinstr(args[2]), stringof(args[0]->f_path.dentry->d_name.name));
    print(args[0]);
}
