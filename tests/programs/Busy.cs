// Runs through every kind of frame: tiny leaves, methods without a frame pointer, a loop that is replaced on the stack,
// stubs, ReadyToRun code, a handler, a dynamic method, a call back from C and a fault. First it prints the runtime's
// own account of each way to a leaf, outermost frame first. It works for so many rounds after a line of input, or with
// 0 for a minute. A second argument has it pause after each, or with "decoy" do other work.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Linq.Expressions;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Shop;

interface IStep
{
    int Leaf(int value);
}

interface IDecoyed
{
    nint Pass(int value, nint decoy);
}

class Adder : IStep, IDecoyed
{
    public nint Pass(int value, nint decoy) => value;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public int Leaf(int value) => value + 1;
}

class Keeper : IStep, IDecoyed
{
    object kept;

    public nint Pass(int value, nint decoy) => decoy;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public int Leaf(int value)
    {
        kept = kept == null ? this : null;
        return value;
    }
}

class Witness : IStep
{
    public readonly HashSet<string> Ways = [];

    [MethodImpl(MethodImplOptions.NoInlining)]
    public int Leaf(int value)
    {
        Ways.Add(string.Join(" ", new StackTrace().GetFrames().Select(frame => frame.GetMethod())
            .Where(method => method.DeclaringType?.Namespace == "Shop" && method.Name != "qsort")
            .Select(method => method.Name).Reverse()));
        return value;
    }
}

static unsafe class Busy
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;

    static IStep[] steps;
    static Func<IStep, int, int> generated;

    [DllImport("libc")]
    static extern void qsort(int* items, nint count, nint size, delegate* unmanaged<int*, int*, int> compare);
    [DllImport("libc")] static extern int getppid();

    [MethodImpl(Apart)]
    static int Frameless(IStep step, int value) => step.Leaf(value) + 1;

    [MethodImpl(Apart)]
    static int Saving(IStep step, int a, int b, int c) => Frameless(step, a) * b + Frameless(step, c) * a + b * c;

    [MethodImpl(Apart)]
    static int Allocating(IStep step, int count)
    {
        int* room = stackalloc int[count];
        return Saving(step, room[count - 1], count, 3) + room[0];
    }

    [MethodImpl(Apart)]
    static int Handling(IStep step, int value)
    {
        try
        {
            return Frameless(step, value) + 1;
        }
        finally
        {
            Saving(step, value, 1, 2);
        }
    }

    [MethodImpl(Apart)]
    static int Order(string first, string second) => steps[0].Leaf(0) * 0 + string.CompareOrdinal(first, second);

    [MethodImpl(Apart)]
    static int Sorting()
    {
        string[] words = ["pear", "fig", "apple", "quince"];
        Array.Sort(words, Order);
        return words[0].Length;
    }

    [UnmanagedCallersOnly]
    static int Compare(int* first, int* second) => steps[0].Leaf(*first) - *second;

    [MethodImpl(Apart)]
    static int Native()
    {
        int* items = stackalloc int[] { 3, 1, 2 };
        qsort(items, 3, sizeof(int), &Compare);
        return items[0];
    }

    [MethodImpl(Apart)]
    static int Faulting(IStep step) => step.Leaf(0) + 1;

    [MethodImpl(Apart)]
    static int Catching(IStep step)
    {
        try
        {
            return Faulting(step) + 1;
        }
        catch (NullReferenceException)
        {
            return 0;
        }
    }

    [MethodImpl(Apart)]
    static int Round(int count)
    {
        int sum = 0;
        for (int index = 0; index < count; index++)
        {
            IStep step = steps[index % steps.Length];
            sum += Allocating(step, index % 8 + 1) + Handling(step, sum) + generated(step, index); // working
            if (index % 16 == 0)
                sum += Sorting() + Native();
            if (index % 4096 == 0)
                sum += Catching(index == 0 ? step : null);
        }
        return sum;
    }

    [MethodImpl(Apart)]
    static void Mislead(IDecoyed[] targets)
    {
        byte* call = (byte*)NativeLibrary.GetExport(NativeLibrary.Load("libc.so.6"), "puts");
        while (*call != 0xe8)
            call++;
        for (int index = 0; index < 100_000_000; index++)
            targets[index & 1].Pass(index, (nint)(call + 5));
    }

    [MethodImpl(Apart)]
    static void Pause()
    {
        getppid(); // calling
        Thread.Sleep(1); // sleeping
    }

    static void Main(string[] arguments)
    {
        ParameterExpression step = Expression.Parameter(typeof(IStep)), value = Expression.Parameter(typeof(int));
        generated = Expression.Lambda<Func<IStep, int, int>>(
            Expression.Increment(Expression.Call(step, "Leaf", null, value)), step, value).Compile();
        var witness = new Witness();
        steps = [witness];
        Round(1);
        Console.WriteLine(string.Join("\n", witness.Ways) + "\nready");
        steps = [new Adder(), new Keeper()];
        int rounds = int.Parse(arguments[0]);
        if (rounds > 0)
            Console.ReadLine();
        var clock = Stopwatch.StartNew();
        for (int round = 0; rounds > 0 ? round < rounds : clock.Elapsed.TotalSeconds < 60; round++)
        {
            Round(20000);
            if (arguments[^1] == "decoy")
                Mislead([new Adder(), new Keeper()]);
            else if (arguments.Length > 1)
                Pause();
        }
        Console.WriteLine("done");
        Console.ReadLine();
    }
}
