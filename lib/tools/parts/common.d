#pragma D option quiet
#pragma D option oneline
#pragma D option nativecalls

inline int is_watched = task_watched(curthread);
inline string process_name = stringof(curthread->group_leader->comm);
inline string call_error = errno ? errno_name[errno] : "-";
