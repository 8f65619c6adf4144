// For each line of input it does the same work, thirty calls deep, and says how long that took.
using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;

static class Descent
{
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static long Descend(int depth)
    {
        if (depth > 0)
            return Descend(depth - 1) ^ depth;
        long total = 1;
        for (int number = 0; number < 200_000_000; number++)
            total = total * 3 + number;
        return total;
    }

    static void Main()
    {
        while (Console.ReadLine() != null)
        {
            var clock = Stopwatch.StartNew();
            long total = Descend(30);
            Console.WriteLine($"{clock.Elapsed.TotalSeconds} {total} done");
        }
    }
}
