import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

/** Programs that hang, idle or crash. The first argument names one. The tests find lines by their comments. */
public class Gallery {
    static final Object first = new Object(), second = new Object();
    static final ReentrantLock outer = new ReentrantLock();
    static final CountDownLatch meeting = new CountDownLatch(2);
    static long total;

    static native void lockMutex();
    static native void fault(long address);

    interface Task { void run() throws Exception; }

    static Thread start(String name, Task task) {
        Thread thread = new Thread(() -> {
            try { task.run(); } catch (Exception error) { throw new Error(error); }
        }, name);
        thread.start();
        return thread;
    }

    /** Says that it is ready once the threads wait, or are in native code that does. */
    static void announce(Thread... threads) {
        start("herald", () -> {
            meeting.await();
            for (Thread thread : threads)
                for (int looks = 0; looks < 3; Thread.sleep(5))
                    looks = thread.getState() != Thread.State.RUNNABLE || isInNative(thread) ? looks + 1 : 0;
            System.out.println("ready");
            Thread.sleep(600_000);
        });
    }

    static boolean isInNative(Thread thread) {
        StackTraceElement[] trace = thread.getStackTrace();
        return trace.length > 0 && trace[0].getMethodName().equals("lockMutex");
    }

    static void meet() {
        meeting.countDown();
        while (meeting.getCount() > 0) Thread.yield();
    }

    static void inner(Object lock) {
        synchronized (lock) { total++; } // inner
    }

    static void cross(Object held, Object wanted, boolean meets) {
        synchronized (held) {
            if (meets) meet();
            inner(wanted); // cross
        }
    }

    static void monitors() {
        announce(Thread.currentThread(), start("Ariel \uD83E\uDD88 of the long name", () -> cross(first, second, true)));
        cross(second, first, true); // monitors
    }

    static void compiled() {
        for (int turn = 0; turn < 100_000; turn++) cross(first, second, false);
        monitors();
    }

    static class Base { int size() { return 1; } }
    static class Derived extends Base { int size() { return 2; } }

    static void assume(Base base, boolean waits) throws Exception {
        total += base.size();
        rest(waits); // assume
    }

    static void rest(boolean waits) throws Exception {
        if (!waits) return;
        Class.forName("Gallery$Derived");
        System.out.println("ready");
        Thread.sleep(600_000);
    }

    /** The compiled code of assume() counts on there being no subclass, and is thrown away while it has a frame. */
    static void deoptimized() throws Exception {
        for (int turn = 0; turn <= 20_000; turn++) assume(new Base(), turn == 20_000);
    }

    static void concurrent() {
        Lock written = new ReentrantReadWriteLock().writeLock();
        announce(Thread.currentThread(), start("Ariel", () -> { outer.lock(); meet(); written.lock(); }));
        written.lock();
        meet();
        outer.lock(); // concurrent
    }

    static void join() throws Exception {
        Thread ariel = start("Ariel", () -> { meet(); inner(Gallery.class); });
        announce(Thread.currentThread(), ariel);
        synchronized (Gallery.class) { meet(); ariel.join(); } // join
    }

    static void notified() throws Exception {
        synchronized (second) {
            synchronized (first) {
                announce(start("Ariel", () -> { synchronized (first) { first.notify(); meeting.countDown(); meet(); inner(second); } }));
                first.wait();
            }
        }
    }

    static void signalled() throws Exception {
        Condition change = outer.newCondition();
        synchronized (first) {
            outer.lock();
            announce(start("Ariel", () -> { outer.lock(); change.signal(); meeting.countDown(); meet(); inner(first); }));
            change.await();
        }
    }

    static void mixed() {
        announce(Thread.currentThread(), start("Ariel", () -> { lockMutex(); meet(); inner(first); }));
        synchronized (first) { meet(); lockMutex(); } // mixed
    }

    static class Hen { static { meet(); new Egg(); } }
    static class Egg { static { meet(); new Hen(); } }

    static void classes() {
        start("Ariel", Egg::new);
        start("herald", () -> { meeting.await(); System.out.println("ready"); Thread.sleep(600_000); });
        new Hen();
    }

    static void abandoned() throws Exception {
        start("Ariel", outer::lock).join();
        announce(Thread.currentThread());
        meeting.countDown();
        meet();
        outer.lock();
    }

    static void idle() throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(2);
        for (int count = 0; count < 2; count++) pool.submit(() -> total++).get();
        Executors.newScheduledThreadPool(1).schedule(() -> total++, 10, TimeUnit.MINUTES);
        start("listener", () -> { synchronized (first) { first.wait(); } });
        ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        System.out.println("ready");
        socket.accept(); // idle
    }

    static void virtual() throws Exception {
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, (Runnable) outer::lock)).join();
        idle();
    }

    static void parse(String text) {
        try {
            Integer.parseInt(text); // parse
        } catch (NumberFormatException error) {
            throw new IllegalStateException("no stock of \u00e9p\u00e9es", error); // throw
        }
    }

    static int recurse(int depth) {
        return recurse(depth + 1) + 1; // recurse
    }

    static void exhaust() {
        for (List<long[]> kept = new ArrayList<>(); ; ) kept.add(new long[1 << 20]); // exhaust
    }

    static int measure(String text) {
        try { return text.length(); } catch (NullPointerException error) { return 0; }
    }

    /** Compiled code finds a null by a fault. */
    static void nulls() {
        for (int turn = 0; turn < 100_000; turn++) total += measure("text");
        System.out.println(measure(null));
    }

    public static void main(String[] arguments) throws Exception {
        if (System.getProperty("library") != null) System.load(System.getProperty("library"));
        if (Boolean.getBoolean("linger"))
            Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
                System.out.println("ready");
                for (;;) LockSupport.park();
            });
        switch (arguments[0]) {
            case "monitors" -> monitors();
            case "compiled" -> compiled();
            case "concurrent" -> concurrent();
            case "join" -> join();
            case "notified" -> notified();
            case "signalled" -> signalled();
            case "deoptimized" -> deoptimized();
            case "mixed" -> mixed();
            case "classes" -> classes();
            case "abandoned" -> abandoned();
            case "idle" -> idle();
            case "virtual" -> virtual();
            case "throw" -> parse("seven"); // main
            case "recurse" -> recurse(0);
            case "exhaust" -> exhaust();
            case "nulls" -> nulls();
            case "fault" -> fault(8); // fault
            default -> throw new IllegalArgumentException(arguments[0]);
        }
    }
}
