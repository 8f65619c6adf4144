"""Each script, and what it must print under the workloads of workload.c, calls.py and Calls.java."""
from .checks import Case, Check, between, events, first, histogram, hottest, line, peak, total

DATA, MISSING, BLOCKS = "/run/work/data", "/run/work/missing", "/run/disk/blocks"
SERVER, CLIENT = "127.0.0.2", "127.0.0.3"
PROBE = r"\d+ \d+ \S+ "  # the columns before the output of a script that is not quiet
DATE = r"\d+ \w+ \d+ [\d:]+"

# 300 writes of 1,000 bytes, 200 reads of 1,500, 5 opens that succeed and 5 that fail, 4 stats and 6 mappings.
FILES = [
    Case("toolkit/opensnoop", "files", line(f"{{uid}} {{pid}} workload 3 0 {DATA}", 2),
         line(f"{{uid}} {{pid}} workload -1 2 {MISSING}", 5), line("{uid} {pid} workload 3 0 data", 3), arguments="-e"),
    Case("toolkit/dtruss", "", line(r'write\(0x3, "known text", 0x3E8\) = 1000 0', 300),
         line(r'read\(0x3, "(known text)?", 0x5DC\) = 1500 0', 200),
         line(rf'open\("{MISSING}", 0x0, 0x0\) = -1 Err#2', 5),
         line(rf'open\("{DATA}", 0x0, 0x0\) = 3 0', 2), arguments="/run/bin/workload files"),
    Case("toolkit/rwtop", "files", total(r"{uid} {pid} {ppid} workload R (\d+)", 300000),
         total(r"{uid} {pid} {ppid} workload W (\d+)", 300000), arguments="-C 1", linger=2),
    Case("toolkit/rwsnoop", "files", line(f"{{uid}} {{pid}} workload W 1000 {DATA}", 300),
         line(f"{{uid}} {{pid}} workload R 1500 {DATA}", 200), arguments="-n workload"),
    Case("toolkit/statsnoop", "files", line(f"{{uid}} {{pid}} workload 0 {DATA}", 4)),
    Case("toolkit/procsystime", "files", line("write 300"), line("read 200"), line("mmap 6"), arguments="-c -p {pid}"),
    Case("toolkit/errinfo", "files", line("workload openat 2 5.*"), arguments="-c",
         known="it reads /usr/include/sys/errno.h, which Debian lacks"),
    Case("toolkit/Proc/creatbyproc.d", "files", line(f"{PROBE}workload {DATA}")),
    Case("toolkit/Proc/filebyproc.d", "files", line(f"{PROBE}workload {DATA}", 2),
         line(f"{PROBE}workload {MISSING}", 5)),
    Case("toolkit/Proc/fddist", "files", histogram("EXEC: workload PID: {pid}", {3: 500})),
    Case("toolkit/Proc/mmapfiles.d", "files", line(f"6 workload {DATA}")),
    Case("toolkit/Proc/pathopens.d", "files", line(f"5 {DATA}"), line(f".* {MISSING}", 0)),
    Case("toolkit/Proc/readbytes.d", "files", line("workload 300000")),
    Case("toolkit/Proc/writebytes.d", "files", line("workload 300000")),
    Case("toolkit/Proc/readdist.d", "files", histogram("workload", {1024: 200})),
    Case("toolkit/Proc/writedist.d", "files", histogram("workload", {512: 300})),
    Case("toolkit/Proc/rwbbypid.d", "files", line("{pid} workload R 300000"), line("{pid} workload W 300000")),
    Case("toolkit/Proc/sysbypid.d", "files", line("workload {pid} sysread 200"), line("workload {pid} syswrite 300"),
         line("workload {pid} readch 300000")),
    Case("toolkit/Proc/syscallbypid.d", "files", line("{pid} workload write 300"), line("{pid} workload close 6")),
    Case("toolkit/Proc/syscallbyproc.d", "files", line("workload 528")),
    Case("toolkit/System/syscallbysysc.d", "files", line("creat 1"), line("pause 1")),
    Case("book/Chap3/sctop10.d", "files", line("workload write 300"), line("workload read 200")),
    Case("book/Chap3/scrwtop10.d", "files", line("workload write tmpfs 300"), line("workload read tmpfs 200")),
    Case("book/Chap3/fstop10.d", "files", line("workload fop_write 300"), line("workload fop_read 200")),
    Case("book/Chap3/fstop10_enhanced.d", "files", line(f"workload write tmpfs {DATA} 300")),
    Case("book/Chap3/rwa.d", "files", line(rf"{{pid}} write {DATA} \d+"), arguments="write workload", linger=11),
    Case("toolkit/Proc/topsysproc", "files", total(r"workload (\d+)", 528), arguments="1", linger=2),
    Case("book/Chap5/fserrors.d", "files", line(f"workload open 2 5 {MISSING}")),
    Case("book/Chap5/fsrtpk.d", "files", events(r"tmpfs read \(ns per kb\) /run/work", 200)),
    Case("book/Chap5/fsrwcount.d", "files", line("tmpfs write /run/work 300"), line("tmpfs read /run/work 200")),
    Case("book/Chap5/fsrwtime.d", "files", events(r"tmpfs write \(us\) /run/work", 300),
         events(r"tmpfs read \(us\) /run/work", 200)),
    Case("book/Chap5/fssnoop.d", "files", line(rf"\d+ {{uid}} {{pid}} workload write 1000 {DATA}", 300),
         line(rf"\d+ {{uid}} {{pid}} workload read 1500 {DATA}", 200), arguments="workload"),
    Case("book/Chap5/fswho.d", "files", line("workload R 292 tmpfs /run/work"), line("workload W 292 tmpfs /run/work")),
    Case("book/Chap5/sysfs.d", "files", line("workload write /run/work 300"), line("workload read /run/work 200")),
]

# 12 reads of 16 KiB and then 7 writes of 32 KiB, 128 sectors apart: so gaps of 96 sectors, and then of 64.
COMMAND = r"{pid} /run/bin/workload disk {port}(\\0)?"
DISK = [
    Case("toolkit/iotop", "disk", total(r"{uid} {pid} {ppid} workload vda {major} {minor} R (\d+)", 12 * 16384),
         total(r"{uid} {pid} {ppid} workload vda {major} {minor} W (\d+)", 7 * 32768), arguments="-C 1", linger=2),
    Case("toolkit/iosnoop", "disk", line(f"{{uid}} {{pid}} R {{sector}} 16384 workload {BLOCKS}"),
         line(f"{{uid}} {{pid}} W {{sector+1536}} 32768 workload {BLOCKS}"), line(f".* workload {BLOCKS}", 19)),
    Case("toolkit/iopattern", "disk", total(r"100 0 (\d+)( \d+){5}", 19), total(r"(?:\d+ ){6}(\d+) \d+", 192),
         total(r"(?:\d+ ){7}(\d+)", 224), linger=2),
    Case("toolkit/Disk/bitesize.d", "disk", histogram(COMMAND, {16384: 12, 32768: 7})),
    Case("book/Chap4/bitesize.d", "disk", histogram(COMMAND, {16384: 12, 32768: 7})),
    Case("toolkit/Disk/seeksize.d", "disk", histogram(COMMAND, {64: 18})),
    Case("book/Chap4/seeksize.d", "disk", histogram(COMMAND, {64: 18})),
    Case("toolkit/Disk/hotspot.d", "disk", histogram("Disk: vda Major,Minor: {major},{minor}", {0: 19})),
    Case("toolkit/Disk/iofileb.d", "disk", line(f"{{pid}} workload 416 {BLOCKS}")),
    Case("toolkit/Mem/pgpginbypid.d", "disk", line("{pid} workload 48")),
    Case("toolkit/Mem/pgpginbyproc.d", "disk", line("workload 48")),
    Case("book/Chap3/iotimeq.d", "disk", events(r"vda READS\(ms\)", 12), events(r"vda WRITES\(ms\)", 7)),
    Case("book/Chap4/disklatency.d", "disk", events(r"vda \({major},{minor}\), us:", 19)),
    Case("book/Chap4/iolatency.d", "disk", events(r"disk I/O latency \(ns\)", 19)),
    Case("book/Chap4/iotypes.d", "disk", total(r"\S*read yes Success (\d+) .*", 12),
         total(r"\S*write yes Success (\d+) .*", 7)),
    Case("book/Chap4/rwtime.d", "disk", events("read I/O, us", 12), events("write I/O, us", 7)),
    Case("book/Chap5/readtype.d", "disk", total(r"/run/disk logical (\d+)", 12 + 12 * 16384),
         total(r"/run/disk physical (\d+)", 12 + 12 * 16384)),
    Case("book/Chap5/writetype.d", "disk", total(r"/run/disk logical (\d+)", 7 + 7 * 32768),
         total(r"/run/disk physical (\d+)", 7 + 7 * 32768), known="its test for a write lacks parentheses"),
    Case("toolkit/Disk/diskhits", "disk", line("Total RW: 416 KB"), histogram(r"Size \(KB\),", {16: 12, 32: 7}),
         events(r"Location \(KB\),", 19), arguments=BLOCKS),
    Case("toolkit/Disk/iopending", "disk", total(r".* disk_r: (\d+) KB.*", 192), total(r".* disk_w: (\d+) KB.*", 224),
         arguments="1", linger=2),
    Case("toolkit/Disk/iofile.d", "disk", line(rf"{{pid}} workload \d+ {BLOCKS}")),
]

# Three connections, from {port+1} to {port+3}, each send 700 bytes and get 1,200. One to {port+9} is refused.
# Four datagrams of 100 bytes go from {port+1} to {port}.
REQUEST, REPLY = f"{CLIENT}:{{port+1}} -> {SERVER}:{{port}}", f"{CLIENT}:{{port+1}} <- {SERVER}:{{port}}"
SYN_ACK = "it takes connect-established to describe the last ACK, and not the SYN-ACK as in illumos"
NETWORK = [
    Case("book/Chap3/net.d", "tcp", total(r"read \d+ (\d+)", 5700), total(r"write (\d+) \d+", 6), linger=2),
    Case("book/Chap3/rw_bytes.d", "tcp", line("read 5700"), line("write 5700")),
    Case("book/Chap6/so1stbyte.d", "tcp", line(r"{pid} workload {port} \d+ \d+ 700", 3)),
    Case("book/Chap6/soaccept.d", "tcp", line(rf"{{pid}} workload 2 {CLIENT} {{port+2}} \d+ Success"),
         line(".* Success", 3)),
    Case("book/Chap6/socketio.d", "tcp", line("workload {pid} read 6"), line("workload {pid} write 6")),
    Case("book/Chap6/socketiosort.d", "tcp", line("{pid} workload read 6"), line("{pid} workload write 6")),
    Case("book/Chap6/soclose.d", "tcp", line(rf"{{pid}} workload 2 {SERVER} {{port}} \d\.\d+", 3)),
    Case("book/Chap6/soconnect.d", "tcp", line(rf"{{pid}} workload 2 {SERVER} {{port}} \d+ Success", 3),
         line(rf"{{pid}} workload 2 {SERVER} {{port+9}} \d+ Connection refused")),
    Case("book/Chap6/soerrors.d", "tcp", line("{pid} workload connect 4 -1 111 Connection refused")),
    Case("book/Chap6/tcp1stbyte.d", "tcp", events(rf"1st Byte Latency \(ns\) {SERVER}", 3)),
    Case("book/Chap6/tcpaccept.d", "tcp", line(f"{CLIENT} {{port}} 3")),
    Case("book/Chap6/tcpacceptx.d", "tcp", line(f"{CLIENT} {{port}} 3")),
    Case("book/Chap6/tcpbytes.d", "tcp", line(f"{CLIENT} {{port}} 5700"), line(f"{SERVER} {{port+1}} 1900")),
    Case("book/Chap6/tcpconnect.d", "tcp", line(f"{SERVER} {{port}} 3"), known=SYN_ACK),
    Case("book/Chap6/tcpconnlat.d", "tcp", events(rf"Connect Latency \(ns\) {SERVER}", 3), known=SYN_ACK),
    Case("book/Chap6/tcpwatch.d", "tcp", line(f"{DATE} {CLIENT} {SERVER} {{port}}", 3)),
    Case("book/Chap6/sotop.d", "tcp", total(r"workload {pid} (\d+) \d+ \d+ \d+ \d+", 6), linger=2),
    Case("book/Chap6/soconnect_mac.d", "tcp", line(rf"{{pid}} workload 2 {SERVER} {{port}} \d+ Success", 3)),
    Case("book/Chap7/httpdurls.d", "web", line("HTTP/1.1 http://shop.example/cart/items 3")),
    Case("toolkit/Apps/httpdstat.d", "web", total(rf"{DATE} \d+ (\d+) 0 0 0", 3), linger=2),
    Case("book/Chap7/weblatency.d", "web", first("shop.example .*", "shop.example 3")),
    Case("toolkit/Apps/weblatency.d", "web", first("shop.example .*", "shop.example 3")),
    Case("book/Chap6/tcpio.d", "tcp", line(rf"\d {REQUEST} 0 \(SYN\|\W+"), line(rf"\d {REQUEST} 700 \(PUSH\|ACK\W+"),
         line(rf"\d {REPLY} 1200 \(PUSH\|ACK\W+")),
    Case("book/Chap6/tcpioshort.d", "tcp", line(f"{PROBE}{REQUEST} 732 bytes", 2)),
    Case("book/Chap6/tcpnmap.d", "tcp", line(rf"TCP_connect\(\)_scan {CLIENT} 1")),
    Case("book/Chap6/tcpsize.d", "tcp", histogram(f"{SERVER} {{port+1}}", {512: 1, 1024: 1}, above=0),
         histogram(f"{CLIENT} {{port}}", {512: 3, 1024: 3}, above=0)),
    Case("book/Chap6/tcpsnoop.d", "tcp", line(rf"\d+ {{pid}} {REQUEST} 700 .*"), line(rf"\d+ {{pid}} {REPLY} 1200 .*")),
    Case("book/Chap6/tcpstate.d", "tcp", line(".* state-syn-sent -> state-established", 3),
         line(".* state-established -> state-close-wait", 3), line(".* state-syn-sent -> state-closed")),
    Case("book/Chap11/networkwho.d", "tcp", line(f"{PROBE}sockfs", 6), line(r"workload`tcp\+0x\w+", 10),
         arguments="{pid}"),
    Case("book/Chap6/ipio.d", "udp", line(rf"\d \d+ {CLIENT} -> {SERVER} lo 108", 4),
         line(rf"\d \d+ {SERVER} <- {CLIENT} lo 108", 4)),
    Case("toolkit/System/topsyscall", "udp", total(r"sendto (\d+)", 4), arguments="-C", linger=2),
    Case("book/Chap6/ipproto.d", "udp", line(f"{CLIENT} {SERVER} UDP 8")),
    Case("book/Chap6/udpio.d", "udp", line(rf"\d {REQUEST} 108", 4),
         line(rf"\d {SERVER}:{{port}} <- {CLIENT}:{{port+1}} 108", 4)),
    Case("book/Chap7/getaddrinfo.d", "lookup", line(rf"{DATE} \d+ {SERVER}", 3), arguments="-p {pid}"),
]


def each_child(pattern: str) -> list[Check]:
    return [line(pattern.replace("CHILD", child)) for child in ("{first}", "{second}", "{third}")]


def load_average(pattern: str, minutes: int) -> Check:
    """The script cuts off the digits that /proc/loadavg rounds, and the average may move meanwhile."""
    names = f"load{minutes}_before", f"load{minutes}_after"
    return between(f"{DATE}, load average: {pattern}",
                   lambda facts: (min(facts[name] for name in names) - 1, max(facts[name] for name in names)))


KILLS = line("{pid} workload 40 {child} 0", 5), line("{pid} workload 99 {child} -1")
PROCESSES = [
    Case("toolkit/execsnoop", "programs", *each_child("{uid} CHILD {pid} true one two")),
    Case("toolkit/Proc/newproc.d", "programs", line(f"{PROBE}true one two", 3)),
    Case("toolkit/Proc/pidpersec.d", "programs", total(rf"{DATE} \d+ (\d+)", 3), linger=2),
    Case("book/Chap2/chap2_pexec.d", "programs", *each_child(DATE + " {uid} {pid} CHILD true")),
    Case("book/Chap9/procsnoop.d", "programs", *each_child(r"\d+ {uid} CHILD {pid} true one two")),
    Case("toolkit/Proc/shortlived.d", "busy_child",
         between(r"brief (\d+) ms", lambda facts: (facts["milliseconds"] * 0.9, facts["milliseconds"] * 1.1))),
    Case("toolkit/Proc/kill.d", "signals", *KILLS),
    Case("book/Chap9/kill.d", "signals", *KILLS),
    Case("toolkit/Proc/sigdist.d", "signals", line("workload receiver 40 5")),
    Case("book/Chap9/sigdist.d", "signals", line("workload receiver 40 5")),
    Case("toolkit/User/setuids.d", "identity",
         line(r"{uid} {uid} {ppid} {pid} python3 /run/bin/workload identity {port}(\\0)?")),
    Case("toolkit/Mem/minfbypid.d", "memory", line("{pid} workload 500")),
    Case("toolkit/Mem/minfbyproc.d", "memory", line("workload 500")),
    Case("toolkit/Mem/vmbypid.d", "memory", line("workload {pid} as_fault 500")),
    Case("book/Chap3/brk.d", "memory", line("Allocated 8192", 3), arguments="-p {pid}"),
    Case("toolkit/Cpu/cpuwalk.d", "processor", peak("PID: {pid} CMD: workload", 1)),
    Case("toolkit/Cpu/dispqlen.d", "processor", peak("CPU 1", 2, above=0)),
    Case("book/Chap10/cpudispqlen.d", "processor", peak("Per-CPU disp queue length:", 2, above=0)),
    Case("toolkit/Kernel/pridist.d", "processor", peak("CMD: workload PID: {pid}", 130)),
    Case("toolkit/Kernel/priclass.d", "processor", peak("TS", 130, above=120)),
    Case("book/Chap12/priclass.d", "processor", peak("TS", 130, above=120)),
    Case("toolkit/Kernel/cputimes", "processor", total(r"workload (\d+)", 2_100_000_000, 0.2), arguments="-a 1",
         linger=2, known="it names sched:::remain-cpu, which needs Linux 6.16"),
    Case("book/Chap3/wrun.d", "processor", total(r"1 (\d+)", 700_000, 0.2), arguments="-p {pid}"),
    Case("book/Chap3/plat.d", "processor", total(r"PROCESS: {pid} spent (\d+) .*", 1_400_000, 0.2),
         arguments="-p {pid}", linger=2, known="it ends the wait when any thread leaves the queue"),
    Case("book/Chap9/uoncpu.d", "processor", hottest(r"workload`spin\+0x\w+"), arguments="workload"),
    Case("book/Chap9/uoffcpu.d", "sleeps", line(r"workload`sleeps\+0x\w+"), line(r"262144 \|@+ 5"),
         arguments="workload"),
    Case("toolkit/hotkernel", "random_bytes", between(r"vmlinux`chacha_permute \d+ (\S+)%", lambda _: (100, 1000))),
    Case("book/Chap3/rq.d", "processor", peak("1", 2)),
    Case("toolkit/System/sar-c.d", "programs", total(rf"{DATE} \d+ \d+ \d+ (\d+)\.00 .*", 3),
         total(r".* (\d+)\.00 \d+ \d+", 3), linger=2),
    Case("toolkit/Cpu/cputypes.d", "", line(r"[01] 0 0 0 {megahertz} x86_64 i387 compatible", 2)),
    Case("book/Chap3/vmtop10.d", "memory", total(r"workload \w+ as_fault (\d+)", 500), linger=2),
    Case("book/Chap11/nosetuid.d", "escalate", line(f"{DATE} KILLED workload {{uid}} -> 0")),
    Case("toolkit/Proc/lastwords", "quit", line(r"\d+ {pid} workload chdir ffffffff 2"), arguments="workload"),
    Case("toolkit/Apps/shellsnoop", "shell", line("{pid} {ppid} bash R l", 2), line("{pid} {ppid} bash W known text")),
    Case("book/Chap11/keylatency.d", "shell", line(r"l -> s \d+ 2"), line(r"s -> l \d+ 1")),
    Case("toolkit/Cpu/loads.d", "", load_average(r"(\S+), \S+, \S+", 1), load_average(r"\S+, (\S+), \S+", 5),
         load_average(r"\S+, \S+, (\S+)", 15)),
    Case("toolkit/hotuser", "processor", between(r"workload`spin \d+ (\S+)%", lambda _: (900, 1000)),
         arguments="-p {pid}"),
    Case("toolkit/Proc/dappprof", "calls", line("outer 3"), line("inner 12"), arguments="-c -p {pid}"),
    Case("toolkit/Proc/dapptrace", "calls", line(r"-> outer\(.*", 3), line(r"-> inner\(.*", 12), arguments="-p {pid}"),
]

# outer() is called 3 times. Each time it calls inner() 4 times, and sleeps for 50 ms.
CALL_TIMES = line("calls.py func outer 3"), line("calls.py func inner 12")
FLOW = line(r"\d {pid} \d+ calls.py:11 func -> outer", 3), line(r"\d {pid} \d+ calls.py:7 func -> inner", 12)
PYTHON = [
    Case("toolkit/Python/py_funccalls.d", "python", line("calls.py outer 3"), line("calls.py inner 12")),
    Case("toolkit/Python/py_who.d", "python", line("{pid} {uid} 15 /run/bin/calls.py")),
    Case("toolkit/Python/py_flow.d", "python", line(r"\d \d+ calls.py -> inner", 12),
         line(r"\d \d+ calls.py <- outer", 3)),
    Case("toolkit/Python/py_flowinfo.d", "python", *FLOW),
    Case("toolkit/Python/py_calltime.d", "python", *CALL_TIMES),
    Case("toolkit/Python/py_calldist.d", "python", events("calls.py, func, inner", 24),
         events("calls.py, func, outer", 6)),
    Case("toolkit/Python/py_syscalls.d", "python", line("calls.py func inner 12"), line("python3 syscall getppid 12"),
         arguments="-p {pid}"),
    Case("book/Chap8/py_calls.d", "python", line("{pid} calls.py outer 3"), line("{pid} calls.py inner 12")),
    Case("book/Chap8/py_who.d", "python", line("{pid} {uid} 15 /run/bin/calls.py")),
    Case("book/Chap8/py_flowinfo.d", "python", *FLOW),
    Case("book/Chap8/py_calltime.d", "python", *CALL_TIMES),
]

# The same calls. Each inner() makes an Item of 24 bytes, and one thread starts and ends.
INNER, OUTER, ITEM = "shop/Calls.inner", "shop/Calls.outer", r"shop/Calls\$Item"
JAVA_CALLS = line(f"{{pid}} method {INNER} 12"), line(f"{{pid}} method {OUTER} 3")
JAVA_FLOW = line(rf"\d {{pid}} \d+ -> {INNER}", 12), line(rf"\d {{pid}} \d+ <- {OUTER}", 3)
JAVA_THREAD = line(rf"{DATE} {{pid}}/\d+ => known-thread"), line(rf"{DATE} {{pid}}/\d+ <= known-thread")
JAVA = [
    Case("toolkit/Java/j_calls.d", "java", *JAVA_CALLS, line(f"{{pid}} oalloc {ITEM} 12")),
    Case("toolkit/Java/j_methodcalls.d", "java", line(f"{{pid}} 12 {INNER}"), line(f"{{pid}} 3 {OUTER}")),
    Case("toolkit/Java/j_syscalls.d", "java", *JAVA_CALLS, arguments="-p {pid}"),
    Case("toolkit/Java/j_flow.d", "java", *JAVA_FLOW),
    Case("toolkit/Java/j_classflow.d", "java", *JAVA_FLOW, line(".* java/.*", 0), arguments="shop/Calls"),
    Case("toolkit/Java/j_objnew.d", "java", line(f"{{pid}} 12 {ITEM}"), histogram(f"{{pid}} {ITEM}", {16: 12})),
    Case("toolkit/Java/j_package.d", "java", line("{pid} 1 shop")),
    Case("toolkit/Java/j_thread.d", "java", *JAVA_THREAD),
    Case("toolkit/Java/j_stat.d", "java", total(rf"{DATE} 0 (\d+) .*", 1), linger=2),
    Case("book/Chap8/j_calls.d", "java", *JAVA_CALLS),
    Case("book/Chap8/j_flow.d", "java", *JAVA_FLOW),
    Case("book/Chap8/j_thread.d", "java", *JAVA_THREAD),
]

CASES = FILES + DISK + NETWORK + PROCESSES + PYTHON + JAVA
