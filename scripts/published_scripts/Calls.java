package shop;

/** The workload for scripts that trace Java. It waits for a byte of input, and says when it waits. */
public class Calls {
    static class Item {
        long price;
    }

    static Item inner() {
        return new Item();
    }

    static void outer() {
        for (int round = 0; round < 4; round++)
            inner();
    }

    public static void main(String[] arguments) throws Exception {
        Thread worker = new Thread("known-thread");
        System.out.println("waiting");
        System.in.read();
        for (int round = 0; round < 3; round++)
            outer();
        worker.start();
        worker.join();
        System.out.println("done");
        System.in.read();
    }
}
