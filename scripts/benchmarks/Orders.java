// Keeps half as many orders as it is given, and each has one object of its own. For each line of input it prints the
// longest time, in milliseconds, for which a thread has been held up since the line before.
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

public class Orders {
    record Item(int price) {}

    record Order(int number, Item item) {}

    static final ArrayList<Order> orders = new ArrayList<>();
    static final AtomicLong longest = new AtomicLong();

    static void tick() {
        for (long before = System.nanoTime(); ; ) {
            LockSupport.parkNanos(1_000_000);
            long now = System.nanoTime();
            longest.set(Math.max(longest.get(), now - before));
            before = now;
        }
    }

    public static void main(String[] words) throws Exception {
        for (int number = 0; number < Integer.parseInt(words[0]) / 2; number++)
            orders.add(new Order(number, new Item(number)));
        System.gc();
        Thread ticker = new Thread(Orders::tick);
        ticker.setDaemon(true);
        ticker.start();
        Thread.sleep(1000);
        System.out.println("ready");
        for (var lines = new BufferedReader(new InputStreamReader(System.in)); lines.readLine() != null; )
            System.out.println(longest.getAndSet(0) / 1e6);
    }
}
