/* A loader that asks its parent first gets an exception, and may then find the class itself. */
runtime$target:::java-define
/arg0/
{
    printf("%s %s %d\n", "load", "Java", pid);
    printf("%s %s\n", "name", text_at[arg0]);
    printf("%s\n", "done");
}

