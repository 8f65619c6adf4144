/* The table of subcommands, and the help that is made from it. A new subcommand is a file in commands/ and a row in
 * command_table.c. These take arguments and return a status as the subcommands do. */
#pragma once

/* Runs the subcommand that words[0] names. */
int run_command(int count, char **words);

int help_command(int count, char **words);
int version_command(int count, char **words);
