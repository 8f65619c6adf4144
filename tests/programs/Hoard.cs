// Holds objects in every way that .NET has, prints what the runtime says of them, and then takes commands: "leak N"
// adds so many orders, "fill N" makes so many objects, and "churn" allocates and collects on another thread.
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Shop;

class Entry
{
    public long Number;
}

class Order : Entry
{
    public byte[] Payload { get; set; } = new byte[200];
    public bool IsPaid = true;
    public string Note = "fragile";
}

class Registry
{
    public readonly List<Order> orders = [];
}

struct Slot
{
    public int Count;
    public InStruct Held;
}

class Link(Link next)
{
    public Link Next = next;
}

class InDictionary;
class InKey;
class InConcurrent;
class InStruct;
class InEvent
{
    public void Hear() { }
}
class InFrame;
class InHandle;
class InThreadStatic;
class InThreadLocal;
class InGeneric;
class InGenericOfThread;
class InWeakTable;
class InLarge;
class OnlyWeak;
class Garbage;

static class Cache<T>
{
    public static T Kept;
    [ThreadStatic] public static T Own;
}

static class Hoard
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;

    static readonly Registry registry = new();
    static readonly Dictionary<InKey, InDictionary> byKey = [];
    static readonly ConcurrentDictionary<int, InConcurrent> concurrent = [];
    static readonly ConditionalWeakTable<Registry, InWeakTable> attached = [];
    static readonly Slot[] slots = new Slot[30];
    static readonly InLarge[] large = new InLarge[20000];
    static readonly byte[] pinned = GC.AllocateArray<byte>(100, pinned: true);
    static readonly ThreadLocal<InThreadLocal> local = new();
    static WeakReference weak;
    static Link[] chains;
    static volatile object latest;
    static event Action Changed;
    [ThreadStatic] static InThreadStatic mine;

    static void Leak(int count)
    {
        for (int index = 0; index < count; index++)
            registry.orders.Add(new Order { Number = 1000 + index });
    }

    static void Fill(int count)
    {
        chains = new Link[count / 10];
        for (int index = 0; index < count; index++)
            chains[index / 10] = new Link(chains[index / 10]);
    }

    [MethodImpl(Apart)]
    static void Plant()
    {
        Leak(20000);
        for (int index = 0; index < 30; index++)
        {
            byKey[new InKey()] = new InDictionary();
            concurrent[index] = new InConcurrent();
            slots[index] = new Slot { Count = index, Held = new InStruct() };
            large[index] = new InLarge();
            Changed += new InEvent().Hear;
            GCHandle.Alloc(new InHandle());
        }
        mine = new InThreadStatic();
        local.Value = new InThreadLocal();
        Cache<InGeneric>.Kept = new InGeneric();
        Cache<InGenericOfThread>.Own = new InGenericOfThread();
        attached.Add(registry, new InWeakTable());
    }

    [MethodImpl(Apart)]
    static void Litter()
    {
        weak = new WeakReference(new OnlyWeak());
        for (int index = 0; index < 70; index++)
            latest = new Garbage();
        latest = null;
    }

    static void Churn()
    {
        for (DateTime end = DateTime.UtcNow.AddMinutes(1); DateTime.UtcNow < end;)
            for (int index = 0; index < 10000; index++)
                latest = new int[index % 50];
    }

    [MethodImpl(Apart)]
    static void Serve()
    {
        var held = new InFrame();
        long before = GC.GetAllocatedBytesForCurrentThread();
        latest = new Order();
        long size = GC.GetAllocatedBytesForCurrentThread() - before;
        GC.Collect();
        Litter();
        Console.WriteLine($"{{\"order_bytes\": {size}}}");
        for (string line; (line = Console.ReadLine()) != null; Console.WriteLine("done"))
        {
            string[] words = line.Split(' ');
            if (words[0] == "churn")
                new Thread(Churn) { IsBackground = true }.Start();
            else
                (words[0] == "leak" ? (Action<int>)Leak : Fill)(int.Parse(words[1]));
        }
        GC.KeepAlive(held);
    }

    static void Main()
    {
        Plant();
        Changed();
        Serve();
    }
}
