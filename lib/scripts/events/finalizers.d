runtime$target:::python-finalize, runtime$target:::java-finalized, runtime$target:::go-finalize
{
    printf("%s %s %d\n", "finalizers", probename == "python-finalize" ? "Python" : probename == "go-finalize" ? "Go" : "Java", pid);
    printf("%s %d\n", "finalized", 1);
    printf("%s\n", "done");
}

/* One without a type for its argument is a clean-up, which Go 1.24 puts in the same queue. */
runtime$target:::go-queue-finalizer
/arg0/
{
    printf("%s %s %d\n", "finalizers", "Go", pid);
    printf("%s %d\n", "queued", 1);
    printf("%s\n", "done");
}

/* The collector has a list, whose length is at 16, of the objects that it keeps only for their finalizers. */
runtime$target:::java-queue-finalizers
/word[arg0 + 16] + 1 > 1/
{
    printf("%s %s %d\n", "finalizers", "Java", pid);
    printf("%s %d\n", "queued", word[arg0 + 16]);
    printf("%s\n", "done");
}

