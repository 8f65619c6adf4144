BEGIN
{
    printf("%s %s %s %s\n", basename("/srv/www/a.html"), basename("logs//"), basename("/"), basename(""));
    printf("%s %s %s\n", dirname("/srv/www/a.html"), dirname("/srv"), dirname("plain"));
    printf("%s\n", cleanpath("/srv//www/./old/../new"));
    exit(0);
}
