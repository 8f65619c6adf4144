/** A virtual thread that parks on its way down a known stack, so that most of its frames are in the heap. */
public class Virtual {
    static final int DEPTH = 80;
    static Runnable bottom;
    static boolean parks = true, collects;
    static volatile long total;

    static long even(int depth) {
        if (parks && depth % 30 == 0) pause();
        if (depth > 0) return odd(depth - 1, 1, 2, 3, 4, 5, 6, 7) + 1;
        bottom.run();
        return 0;
    }

    /** Some of its arguments are passed on the stack. */
    static long odd(int depth, long a, long b, long c, long d, long e, long f, long g) {
        if (parks && depth == 45) pause();
        return even(depth - 1) + a + b + c + d + e + f + g;
    }

    /** A chunk that a collector has seen takes no more frames, so the next get a new one. */
    static void pause() {
        if (collects) System.gc();
        Thread.yield();
    }

    static void spin() {
        for (int turn = 0; turn < 12_000; turn++) total += turn;
    }

    static void descend(int times, boolean collecting, Runnable task) {
        bottom = task;
        collects = collecting;
        for (int turn = 0; turn < times; turn++) total += even(DEPTH);
    }

    static void marks() throws Exception {
        while (System.in.available() == 0) {
            Sampled.callBack(Sampled::mark);
            Thread.sleep(20);
        }
        for (int turn = 1; turn < 14; turn++) {
            descend(1, turn % 3 == 0, () -> Sampled.tell(true));
            descend(turn * turn * 3, false, () -> total++);
        }
        Sampled.callBack(() -> Sampled.tell(true));
        System.in.readNBytes(2);
    }

    static void hold() {
        synchronized (Gallery.first) {
            Thread waiter = Gallery.start("waiter", () -> Gallery.inner(Gallery.first));
            while (waiter.getState() != Thread.State.BLOCKED) Thread.onSpinWait();
            Gallery.lockMutex();
            System.out.println("ready");
            Gallery.lockMutex();
        }
    }

    static void run(String name) throws Exception {
        if (name.equals("marks")) {
            marks();
        } else if (name.equals("work")) {
            descend(1000, false, Virtual::spin);
            System.out.println("ready");
            descend(10_000_000, false, Virtual::spin);
        } else {
            descend(300, false, () -> total++);
            descend(1, true, Virtual::hold);
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.load(System.getProperty("library"));
        if (arguments[0].equals("calls")) { // on the main thread, with nothing else to do
            parks = false;
            descend(2000, false, () -> total++);
            System.out.println("ready");
            descend(100_000_000, false, () -> total++);
        }
        Runnable task = () -> {
            try { run(arguments[0]); } catch (Exception error) { throw new Error(error); }
        };
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
    }
}
