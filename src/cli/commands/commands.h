/* The subcommands. Each gets the arguments from its own name on, and returns the status to exit with. */
#pragma once

int analyze_command(int count, char **words);
int dis_command(int count, char **words);
int doctor_command(int count, char **words);
int dump_command(int count, char **words);
int truss_command(int count, char **words);
int run_tool_command(int count, char **words);
int events_command(int count, char **words);
int flow_command(int count, char **words);
int guard_command(int count, char **words);
int heap_command(int count, char **words);
int kernel_command(int count, char **words);
int leaks_command(int count, char **words);
int profile_command(int count, char **words);
int serve_command(int count, char **words);
