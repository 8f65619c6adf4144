/* flags: -x quiet=no */
BEGIN { }
BEGIN { silent = 1; }
BEGIN { trace((char)5); trace(-6); trace("seven"); trace(8L); }
BEGIN { printf("formatted"); exit(0); }
