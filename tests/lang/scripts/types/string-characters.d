/* flags: -x strsize=16 */
struct label { int kind; string text; } label;

BEGIN
{
    word = this->word = self->word = words[7] = label.text = "harbour";
    cut = 4;
    word[0] = 'H';
    this->word[cut] = '\0';
    self->word[cut + 1] -= 'u' - 'a';
    words[7][1]++;
    label.text[cut] = '-';
    printf("%s %s %s %s %s %d\n", word, this->word, self->word, words[7], label.text, strlen(this->word));
}

BEGIN { word[cut * 4] = '!'; }
BEGIN { self->word[-cut] = '!'; }
BEGIN { printf("%s %s\n", word, self->word); }

BEGIN
{
    word = this->word = self->word = words[7] = label.text = NULL;
    word[0] = this->word[0] = self->word[0] = words[7][0] = 'a';
    label.text[0] += 'b';
    printf("%S %S %S %S %S\n", word, this->word, self->word, words[7], label.text);
    exit(0);
}
