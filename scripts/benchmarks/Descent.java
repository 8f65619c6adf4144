import java.io.BufferedReader;
import java.io.InputStreamReader;

/** The work of slowdown.py, thirty calls deep. */
public class Descent {
    static volatile int result;

    static int descend(int depth) {
        if (depth > 0) return descend(depth - 1) + 1;
        int total = 0;
        for (int number = 0; number < 6_000_000; number++) total = total * 31 + (number ^ total >> 7);
        return total;
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        while (input.readLine() != null) {
            StringBuilder times = new StringBuilder();
            for (int piece = 0; piece < 100; piece++) {
                long start = System.nanoTime();
                result = descend(30);
                times.append((System.nanoTime() - start) / 1e9).append(' ');
            }
            System.out.println(times + "done");
        }
    }
}
