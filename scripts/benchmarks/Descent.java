import java.io.BufferedReader;
import java.io.InputStreamReader;

/** For each line of input it does the same work, thirty calls deep, and says how long that took. */
public class Descent {
    static int descend(int depth) {
        if (depth > 0) return descend(depth - 1) + 1;
        int total = 0;
        for (int number = 0; number < 200_000_000; number++) total = total * 31 + (number ^ total >> 7);
        return total;
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            long start = System.nanoTime();
            int total = descend(30);
            System.out.println((System.nanoTime() - start) / 1e9 + " " + total + " done " + line);
        }
    }
}
