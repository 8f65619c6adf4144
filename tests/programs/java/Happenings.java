import java.io.InputStream;
import java.util.ArrayList;
import java.util.concurrent.CountDownLatch;

/* Does what its first argument names, for fathom events. With a second, it waits for a line before and after. */
public class Happenings {
    static class Closed extends RuntimeException {
        Closed(String message, Throwable cause) {
            super(message, cause);
        }
    }

    static class Crate {
        @Override
        @SuppressWarnings({"deprecation", "removal"})
        protected void finalize() {
            finalized.countDown();
        }
    }

    static class Order {
        long first, second, third, fourth, fifth, sixth;
    }

    static class Hidden {
    }

    /* Its parent fails to find Happenings$Hidden, and then it does so itself. */
    static class OwnLoader extends ClassLoader {
        OwnLoader() {
            super(ClassLoader.getPlatformClassLoader());
        }

        @Override
        protected Class<?> findClass(String name) throws ClassNotFoundException {
            try (InputStream input = Happenings.class.getResourceAsStream(name + ".class")) {
                byte[] bytes = input.readAllBytes();
                Thread.sleep(Integer.getInteger("loading.milliseconds", 0));
                return defineClass(name, bytes, 0, bytes.length);
            } catch (java.io.IOException | InterruptedException error) {
                throw new ClassNotFoundException(name);
            }
        }
    }

    static final CountDownLatch finalized = new CountDownLatch(1000);
    static volatile Object sink;

    static void loads() throws Exception {
        try {
            Class.forName("com.example.NoSuchDriver"); // loading
        } catch (ClassNotFoundException error) {
            sink = error;
        }
        new OwnLoader().loadClass("Happenings$Hidden");
    }

    static void refuse(int number) {
        throw new Closed("no stock of gr\u00f6\u00dfe ".concat(Integer.toString(number)), null); // throwing
    }

    static void exceptions() {
        for (int number = 0; number < 100; number++) {
            try {
                refuse(number);
            } catch (Closed error) {
                sink = error;
            }
        }
    }

    static int caught;

    static void catchAtOnce(int count) {
        for (int number = 0; number < count; number++) {
            try {
                throw new Closed("at once", null);
            } catch (Closed error) {
                caught++;
            }
        }
    }

    static void finalizers() throws Exception {
        for (int number = 0; number < 1000; number++)
            sink = new Crate();
        sink = null;
        while (!finalized.await(10, java.util.concurrent.TimeUnit.MILLISECONDS))
            System.gc();
    }

    static void collections() {
        ArrayList<Object> kept = new ArrayList<>();
        for (int number = 0; number < 2_000_000; number++) {
            sink = new Order();
            if (number % 8 == 0)
                kept.add(sink);
        }
        System.gc();
        sink = kept;
    }

    /* 64 bytes each, and so 768 MB and 256 MB. */
    static void orders() {
        for (int number = 0; number < 12 << 20; number++)
            sink = new Order();
    }

    static void buffers() {
        for (int number = 0; number < 256 << 10; number++)
            sink = new byte[1008];
    }

    public static void main(String[] words) throws Exception {
        for (int round = 0; words[0].equals("compiled") && round < 20_000; round++)
            catchAtOnce(2);
        if (words.length > 1) {
            System.out.println("ready");
            System.in.read();
        }
        switch (words[0]) {
        case "loads" -> loads();
        case "exceptions" -> exceptions();
        case "compiled" -> catchAtOnce(100);
        case "finalizers" -> finalizers();
        case "collections" -> collections();
        case "unhandled" -> refuse(9);
        case "in_thread" -> new Thread(() -> refuse(9), "Ariel").start();
        default -> {
            orders();
            buffers();
        }
        }
        if (words.length > 1) {
            System.out.println("went on");
            System.in.read();
        }
    }
}
