import java.io.*;
import java.lang.ref.*;
import java.net.*;
import java.util.*;
import java.util.concurrent.locks.LockSupport;

/** Keeps objects in many ways. The argument is how many orders to start with. Each line of input is a command. */
public class Hoard {
    static class Order {
        final long number;
        final byte[] payload = new byte[payloadSize];
        boolean isPaid;
        Order(long number) { this.number = number; }
    }
    static class Registry { final List<Order> orders = new ArrayList<>(); }
    static class InMap {}
    static class InSet {}
    static class InLambda {}
    static class InFrame {}
    static class InThreadLocal {}
    static class InNative {}
    static class InSoft {}
    static class InWeak {}
    static class InVirtual {}
    static class Dropped {}
    static class Link { Link following; }
    /** It is loaded apart from the rest. */
    public static class Plugin { static final Object state = new Plugin[70]; }

    static final int payloadSize = Integer.getInteger("payload", 200);
    static final Registry registry = new Registry();
    static final Map<Integer, InMap> index = new HashMap<>();
    static final Set<InSet> members = new HashSet<>();
    static final ThreadLocal<InThreadLocal> context = new ThreadLocal<>();
    static final long[] large = new long[400_000];
    static final SoftReference<InSoft> soft = new SoftReference<>(new InSoft());
    static Runnable task;
    static Link chain;
    static Object weak, plugin;
    static volatile Object sink;

    static native void keep(Object object);

    static void grow(int count) {
        while (count-- > 0) registry.orders.add(new Order(registry.orders.size()));
    }

    static Object loadPlugin() throws Exception {
        URL[] path = {Hoard.class.getProtectionDomain().getCodeSource().getLocation()};
        return new URLClassLoader(path, null).loadClass("Hoard$Plugin").getConstructor().newInstance();
    }

    static void plant() throws Exception {
        for (int count = 0; count < 100; count++) {
            index.put(count, new InMap());
            members.add(new InSet());
            Link link = new Link();
            link.following = chain;
            chain = link;
        }
        InLambda captured = new InLambda();
        task = () -> sink = captured;
        context.set(new InThreadLocal());
        keep(new InNative());
        plugin = loadPlugin();
        if (Runtime.version().feature() >= 21) {
            Thread thread = (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, (Runnable) () -> {
                for (InVirtual held = new InVirtual(); ; sink = held) LockSupport.park();
            });
            while (thread.getState() != Thread.State.WAITING) Thread.yield();
        }
    }

    static void litter() {
        weak = new WeakReference<>(new InWeak());
        for (int count = 0; count < 140; count++) sink = new Dropped();
        sink = null;
    }

    static void churn() {
        for (int threads = 0; threads < 2; threads++)
            new Thread(() -> {
                for (long end = System.nanoTime() + 60_000_000_000L; System.nanoTime() < end; )
                    for (int count = 0; count < 1000; count++) sink = count % 2 == 0 ? new Dropped() : new int[count];
            }).start();
    }

    public static void main(String[] arguments) throws Exception {
        System.load(System.getProperty("library"));
        InFrame local = new InFrame();
        grow(Integer.parseInt(arguments[0]));
        plant();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready");
        for (String line; (line = input.readLine()) != null; System.out.println("done")) {
            switch (line) {
                case "grow" -> grow(5000);
                case "litter" -> litter();
                case "churn" -> churn();
                default -> System.gc();
            }
        }
        sink = local;
    }
}
