// The work of slowdown.py, thirty calls deep.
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
        for (int number = 0; number < 10_000_000; number++)
            total = total * 3 + number;
        return total;
    }

    static void Main()
    {
        while (Console.ReadLine() != null)
        {
            var times = new double[100];
            for (int piece = 0; piece < times.Length; piece++)
            {
                var clock = Stopwatch.StartNew();
                Descend(30);
                times[piece] = clock.Elapsed.TotalSeconds;
            }
            Console.WriteLine($"{string.Join(' ', times)} done");
        }
    }
}
