import java.nio.file.Path;
import java.time.Duration;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordingFile;

/** Works under Flight Recorder from one byte of input to the next, and then prints the recorded stacks. */
public class Recorded {
    interface Step { long take(long seed); }
    static class Light implements Step { public long take(long seed) { return light(seed); } }
    static class Heavy implements Step { public long take(long seed) { return heavy(seed); } }
    static class Deep implements Step { public long take(long seed) { return nest(3, seed); } }

    static final Step[] steps = {new Light(), new Heavy(), new Deep()};
    static long total = 1, size = 1000;

    static long mix(long value) { return (value ^ value >>> 29) * 0x9e3779b97f4a7c15L; }

    static long light(long seed) {
        for (long turn = 0; turn < size; turn++) seed = mix(seed + turn);
        return seed;
    }

    static long heavy(long seed) {
        for (long turn = 0; turn < 4 * size; turn++) seed = mix(seed - turn);
        return seed;
    }

    static long nest(int depth, long seed) { return depth == 0 ? light(seed) : nest(depth - 1, light(seed)) + 1; }

    static long interpreted(long seed) {
        for (long turn = 0; turn < size / 4; turn++) seed = seed * 31 + turn;
        return seed;
    }

    static void batch() {
        for (int turn = 0; turn < 900; turn++) total = steps[turn % 3].take(turn % 3 == 0 ? interpreted(total) : total);
    }

    static void work() throws Exception {
        while (System.in.available() == 0) batch();
        System.in.read();
    }

    static void print(Path file) throws Exception {
        StringBuilder text = new StringBuilder();
        for (RecordedEvent event : RecordingFile.readAllEvents(file)) {
            if (event.getStackTrace() == null) continue;
            for (RecordedFrame frame : event.getStackTrace().getFrames())
                text.append(frame.getMethod().getType().getName()).append('.').append(frame.getMethod().getName()).append(' ');
            text.append('\n');
        }
        System.out.print(text);
    }

    public static void main(String[] arguments) throws Exception {
        Path file = Path.of(arguments[0]);
        for (int turn = 0; turn < 20; turn++) batch();
        for (int round = 1; System.in.read() > 0; round++) {
            try (Recording recording = new Recording()) {
                recording.enable("jdk.ExecutionSample").withPeriod(Duration.ofMillis(1));
                recording.start();
                System.out.println("began " + round);
                work();
                recording.stop();
                recording.dump(file);
            }
            print(file);
            System.out.println("ended " + round);
        }
    }
}
