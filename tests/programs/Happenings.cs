// Does what its first argument names, for fathom events. With a second, it waits for a line before and after.
using System;
using System.Collections.Generic;
using System.IO;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Threading;

class Closed(string message) : Exception(message);

class Crate
{
    public static readonly ManualResetEventSlim Release = new();

    ~Crate() => Release.Wait();
}

class Order
{
    public long First = 1, Second = 2, Third = 3, Fourth = 4, Fifth = 5, Sixth = 6;
}

static class Happenings
{
    static volatile object sink;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Loads()
    {
        try {
            Assembly.Load("NoSuchAssembly");
        } catch (FileNotFoundException) {
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Refuse(int number) => throw new Closed($"no stock of größe {number}"); // throwing

    static void Exceptions()
    {
        try {
            int.Parse("nine");
        } catch (FormatException) {
        }
        for (int number = 0; number < 100; number++) {
            try {
                Refuse(number);
            } catch (Closed) {
            }
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void MakeCrates()
    {
        for (int number = 0; number < 1000; number++)
            sink = new Crate();
        sink = null;
    }

    static void Finalizers()
    {
        MakeCrates();
        GC.Collect();
        Crate.Release.Set();
        GC.WaitForPendingFinalizers();
    }

    // Prints each one's generation, nanoseconds and bytes.
    static void Collections()
    {
        var kept = new List<Order>(1 << 20);
        for (int generation = 0; generation < 3; generation++) {
            GC.TryStartNoGCRegion(60 << 20);
            for (int number = 0; number < 600_000; number++) {
                sink = new Order();
                if (number % 2 == 0)
                    kept.Add((Order)sink);
            }
            GC.EndNoGCRegion();
            long before = GC.GetTotalMemory(false);
            GC.Collect(generation, GCCollectionMode.Forced, true);
            long freed = before - GC.GetTotalMemory(false);
            var facts = GC.GetGCMemoryInfo();
            Console.WriteLine($"collected {facts.Generation} {facts.PauseDurations[0].Ticks * 100} {freed}");
        }
        sink = kept;
    }

    // 64 bytes each, and so 768 MB and 256 MB.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Orders()
    {
        for (int number = 0; number < 12 << 20; number++)
            sink = new Order();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Buffers()
    {
        for (int number = 0; number < 256 << 10; number++)
            sink = new byte[1000];
    }

    static void Main(string[] words)
    {
        if (words.Length > 1) {
            Console.WriteLine("ready");
            Console.ReadLine();
        }
        switch (words[0]) {
        case "loads": Loads(); break;
        case "exceptions": Exceptions(); break;
        case "finalizers": Finalizers(); break;
        case "collections": Collections(); break;
        case "unhandled": Refuse(9); break;
        default: Orders(); Buffers(); break;
        }
        if (words.Length > 1) {
            Console.WriteLine("went on");
            Console.ReadLine();
        }
    }
}
