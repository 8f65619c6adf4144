/* flags: -c 'sh -c "umask 27"' */
syscall::umask:entry /pid == $target && args[0] == 027/ { self->seen = args[5] == arg5; }
syscall::umask:return /self->seen/ { printf("%d\n", args[1] == arg1); self->seen = 0; }
