// Each case is a state for `fathom analyze` to explain. The tests find lines by their comments.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Net;
using System.Net.Sockets;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

namespace Shop;

class Account
{
    public int Balance { get; set; }
}

class Refusal(string message, Exception cause) : Exception(message, cause);

static unsafe class Gallery
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;

    static readonly Account First = new(), Second = new();
    static readonly Barrier Both = new(2);
    static readonly List<byte[]> Hoard = [];
    static volatile Account nobody = null;
    static volatile int sink;

    [DllImport("libc")] static extern int pthread_mutex_lock(void* mutex);
    [DllImport("libc")] static extern nint strlen(nint text);
    [DllImport("libc")] static extern void abort();

    static Thread Start(string name, ThreadStart work)
    {
        var thread = new Thread(work) { Name = name };
        thread.Start();
        return thread;
    }

    static void Meet()
    {
        Both.SignalAndWait();
        Console.WriteLine("ready");
    }

    static void Cross(object held, object wanted)
    {
        lock (held)
        {
            Meet();
            lock (wanted) // crossing
                sink++;
        }
    }

    static void Locks()
    {
        Start("Ariel of the long name \U0001F988", () => Cross(First, Second));
        Cross(Second, First);
    }

#if !NET8
    static void Cross(Lock held, Lock wanted)
    {
        lock (held)
        {
            // The compiler records no line for this kind of lock statement.
            Meet(); lock (wanted) sink++; // crossing with Lock
        }
    }

    static void LockObjects()
    {
        Lock first = new(), second = new();
        Start("Ariel", () => Cross(first, second));
        Cross(second, first);
    }
#endif

    static void Join()
    {
        Thread bystander = Start("Miranda", () => Thread.Sleep(Timeout.Infinite));
        lock (First)
        {
            Thread ariel = Start("Ariel", () => { lock (First) sink++; });
            Console.WriteLine("ready");
            ariel.Join(); // joining
        }
        GC.KeepAlive(bystander);
    }

    static void NativeLock()
    {
        nint mutex = (nint)NativeMemory.AllocZeroed(64);
        Start("Ariel", () =>
        {
            pthread_mutex_lock((void*)mutex);
            Meet();
            lock (First)
                sink++;
        });
        lock (First)
        {
            Meet();
            pthread_mutex_lock((void*)mutex); // going native
        }
    }

    static void Writer()
    {
        var shared = new ReaderWriterLockSlim();
        Start("Ariel", () =>
        {
            shared.EnterWriteLock();
            Cross(new object(), First);
        });
        lock (First)
        {
            Meet();
            shared.EnterReadLock();
        }
    }

    static void NoHolder()
    {
        var semaphore = new SemaphoreSlim(1);
        var mutex = new Mutex(true);
        semaphore.Wait();
        Start("Ariel", () => mutex.WaitOne());
        Console.WriteLine("ready");
        semaphore.Wait();
    }

    static void Idle()
    {
        var listener = new TcpListener(IPAddress.Loopback, 0);
        listener.Start();
        Start("Miranda", () => { lock (First) Monitor.Wait(First); });
        Start("Caliban", () => new ManualResetEvent(false).WaitOne());
        Task accepting = listener.AcceptSocketAsync();
        Task.Run(Survive).Wait();
        Console.WriteLine("ready");
        Task.WaitAny(accepting, Task.Delay(TimeSpan.FromHours(1)));
    }

    // The runtime gets SIGSEGV for this, and nothing is amiss.
    static void Survive()
    {
        try
        {
            Withdraw();
        }
        catch (NullReferenceException)
        {
        }
    }

    // It prints the runtime's own account of its stack, which crosses ReadyToRun code and a handler.
    static void Nested()
    {
        new List<int> { 1 }.ForEach(_ =>
        {
            try { sink++; } finally { Console.WriteLine($"{new StackTrace(true)}ready"); Thread.Sleep(-1); }
        });
    }

    [MethodImpl(Apart)]
    static void Withdraw()
    {
        nobody.Balance--; // withdrawing
    }

    [MethodImpl(Apart)]
    static void Refuse()
    {
        try
        {
            Withdraw(); // trying
        }
        catch (Exception cause)
        {
            throw new Refusal("no funds \u20ac", cause); // refusing
        }
    }

    static void Fault()
    {
        Survive();
        sink = (int)strlen(16); // faulting
    }

    static void Abort()
    {
        try
        {
            Withdraw();
        }
        catch (NullReferenceException)
        {
            abort(); // aborting
        }
    }

    static void FailFast()
    {
        Survive();
        Environment.FailFast("the books do not balance"); // failing
    }

    static void Exhaust()
    {
        for (;;)
            Hoard.Add(new byte[1 << 16]); // hoarding
    }

    [MethodImpl(Apart)]
    static int Recurse(int depth) => Recurse(depth + 1) + sink; // recursing

    static void Main(string[] arguments)
    {
        Action chosen = arguments[0] switch
        {
            "locks" => Locks,
#if !NET8
            "lock_objects" => LockObjects,
#endif
            "join" => Join,
            "native_lock" => NativeLock,
            "writer" => Writer,
            "no_holder" => NoHolder,
            "idle" => Idle,
            "nested" => Nested,
            "null" => Withdraw,
            "refuse" => () => Start("Ariel", Refuse),
            "fault" => Fault,
            "abort" => Abort,
            "fail_fast" => FailFast,
            "exhaust" => Exhaust,
            "recurse" => () => new Thread(() => Recurse(0), 1 << 18).Start(),
            _ => throw new ArgumentException(arguments[0]),
        };
        chosen(); // choosing
    }
}
