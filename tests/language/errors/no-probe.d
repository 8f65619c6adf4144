syscall::opnat:entry { }
