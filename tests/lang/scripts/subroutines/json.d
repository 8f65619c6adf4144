BEGIN
{
    text = "{\"ship\": {\"name\": \"Ada\", \"masts\": [3, {\"tall\": true}]}, \"depth\": -1.5}";
    printf("%s %s %s\n", json(text, "ship.name"), json(text, "ship.masts[0]"), json(text, "ship.masts[1].tall"));
    printf("%s %d\n", json(text, "depth"), json(text, "crew") == NULL);
    exit(0);
}
