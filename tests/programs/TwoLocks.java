/** Two threads deadlock. */
public class TwoLocks {
    static final java.util.concurrent.Phaser meeting = new java.util.concurrent.Phaser(2);

    static void cross(Object mine, Object theirs) {
        synchronized (mine) {
            meeting.arriveAndAwaitAdvance();
            System.out.println("ready");
            synchronized (theirs) {
                System.out.println("finished");
            }
        }
    }

    public static void main(String[] words) {
        Object first = new Object(), second = new Object();
        new Thread(() -> cross(first, second)).start();
        cross(second, first);
    }
}
