import java.lang.reflect.InvocationTargetException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;

/** Calls `Class.method` with string arguments, and gives that method its assertions. */
public final class Check {
    /** The broker's HOST:PORT. */
    static final String ADDRESS = System.getProperty("address");
    /** A destination name that belongs to this test. */
    static final String NAME = System.getProperty("name");
    static final long TIMEOUT_MS = Long.getLong("timeout", 60_000);

    /** Code that is expected to fail. */
    interface Action {
        void run() throws Exception;
    }

    private Check() {}

    public static void main(String[] args) throws Exception {
        String[] target = args[0].split("\\.");
        Object[] arguments = Arrays.copyOfRange(args, 1, args.length);
        Class<?>[] types = new Class<?>[arguments.length];
        Arrays.fill(types, String.class);
        Class<?> type = Class.forName(target[0]);
        try {
            type.getMethod(target[1], types).invoke(type.getDeclaredConstructor().newInstance(), arguments);
        } catch (InvocationTargetException e) {
            e.getCause().printStackTrace();
            System.exit(1);
        }
        // Clients that are still open have threads that would keep the JVM alive.
        System.exit(0);
    }

    static void equal(Object expected, Object actual) {
        that(Objects.deepEquals(expected, actual), "expected " + expected + " but got " + actual);
    }

    static void that(boolean condition, String failure) {
        if (!condition) {
            throw new AssertionError(failure);
        }
    }

    /** Asserts that every one of the named actions throws one of `types`. */
    static void eachFails(Map<String, Action> actions, Class<?>... types) {
        Map<String, Object> wrong = new TreeMap<>();
        actions.forEach((name, action) -> {
            try {
                action.run();
                wrong.put(name, "succeeded");
            } catch (Exception e) {
                if (Arrays.stream(types).noneMatch(type -> type.isInstance(e))) {
                    wrong.put(name, e);
                }
            }
        });
        equal(Map.of(), wrong);
    }

    static void eventually(String what, Callable<Boolean> condition) throws Exception {
        long start = System.nanoTime();
        while (!condition.call()) {
            that(System.nanoTime() - start < TIMEOUT_MS * 1_000_000, "timed out waiting for " + what);
            Thread.sleep(20);
        }
    }

    static <T> T next(BlockingQueue<T> queue) throws InterruptedException {
        T item = queue.poll(TIMEOUT_MS, TimeUnit.MILLISECONDS);
        that(item != null, "timed out waiting for the broker");
        return item;
    }

    /** The decimal strings from `from` up to but not including `to`. */
    static List<String> numbers(int from, int to) {
        return IntStream.range(from, to).mapToObj(Integer::toString).toList();
    }
}
