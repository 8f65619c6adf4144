BEGIN
{
    s = "Deep Water";
    printf("%s|%s|%s|%s\n", substr(s, 5), substr(s, 0, 4), substr(s, -3), substr(s, 2, -2));
    printf("%s|%s|%s\n", toupper(s), tolower(s), strjoin(s, "!"));
    this->first = strtok(",a,,bc;d", ",;");
    this->second = strtok(NULL, ",;");
    this->third = strtok(NULL, ",;");
    printf("%s|%s|%s|%d\n", this->first, this->second, this->third, strtok(NULL, ",;") == NULL);
    exit(0);
}
