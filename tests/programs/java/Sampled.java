import java.util.function.LongUnaryOperator;
import java.util.stream.Collectors;

/** Work whose calls are known, for profiles; and marks at which the program tells its own stack. */
public class Sampled {
    static native void mark();
    static native void callBack(Runnable task);

    interface Shape { long area(long size); }
    static class Square implements Shape { public long area(long size) { return size * size; } }
    static class Line implements Shape { public long area(long size) { return size; } }
    static class Tree implements Shape { public long area(long size) { return branch(size & 3); } }

    static final Shape[] shapes = {new Square(), new Line(), new Tree()};
    static final byte[] from = new byte[400], to = new byte[400];
    static volatile Object kept;
    static long total;

    static long branch(long depth) { return depth < 2 ? depth : branch(depth - 1) + branch(depth - 2); }
    static long copy(int turn) { System.arraycopy(from, 0, to, 0, 300 + (turn & 63)); return to[7]; }
    static long allocate(int turn) { kept = new long[turn & 15]; return 1; }
    static synchronized long locked(long value) { return value + 1; }
    static long clock() { return System.nanoTime() & 1; }
    static long interpreted(long value) { return branch(value & 1); }

    static long round(int turn) {
        long sum = copy(turn) + allocate(turn) + locked(turn) + interpreted(turn);
        for (int index = 0; index < 9; index++) sum += shapes[index % 3].area(turn + index);
        return turn % 8 == 0 ? sum + clock() : sum;
    }

    static void batch() {
        for (int turn = 0; turn < 10_000; turn++) total += round(turn);
    }

    static void work(long batches) {
        while (batches-- > 0) batch();
    }

    static void tell(boolean tells) {
        if (!tells) return;
        String stack = StackWalker.getInstance().walk(frames -> frames.skip(1)
                .map(frame -> frame.getClassName() + "." + frame.getMethodName() + ":" + Math.max(frame.getLineNumber(), 0))
                .collect(Collectors.joining(" ")));
        System.out.println(stack);
        mark();
    }

    static long leaf(long value, boolean tells) {
        tell(tells);
        return value + 1;
    }

    static long middle(long value, boolean tells) {
        LongUnaryOperator twice = each -> leaf(each, tells) * 2;
        return twice.applyAsLong(value);
    }

    /** It begins at a byte of input, and ends at another. */
    static void marks() throws Exception {
        for (; System.in.available() == 0; Thread.sleep(20)) callBack(Sampled::mark);
        for (int turn = 0; turn <= 60_000; turn++) total += middle(turn, turn % 5000 == 0);
        callBack(() -> middle(0, true));
        System.in.readNBytes(2);
    }

    static void rest() throws Exception {
        Thread.sleep(20);
    }

    /** The library is new to the tracer when a probe first meets it. */
    static void late() throws Exception {
        System.out.println("ready");
        System.in.read();
        System.load(System.getProperty("library"));
        callBack(() -> middle(0, true));
        System.in.read();
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("late")) late();
        if (System.getProperty("library") != null) System.load(System.getProperty("library"));
        if (arguments[0].equals("marks")) {
            marks();
        } else if (arguments[0].equals("rest")) {
            System.out.println("ready");
            for (int turn = 0; turn < 3000; turn++) rest();
        } else {
            work(20);
            System.out.println("ready");
            work(Long.parseLong(arguments[1]));
        }
    }
}
