import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.Deque;
import java.util.concurrent.ConcurrentLinkedDeque;

/**
 * Runs one check for each line of input: `Class.method ADDRESS NAME OPTIONS`. It exits at the first failure, so that
 * no check inherits the wreckage of another. checks.py is the other end.
 */
public final class CheckRunner {
    private static final BufferedReader INPUT = new BufferedReader(new InputStreamReader(System.in));
    private static final Deque<AutoCloseable> OPEN = new ConcurrentLinkedDeque<>();

    /** Loads the checks anew, so that constants such as Check.NAME are this check's. The client's classes stay. */
    private static final class FreshClasses extends URLClassLoader {
        FreshClasses() {
            super(new URL[] {CheckRunner.class.getProtectionDomain().getCodeSource().getLocation()});
        }

        @Override
        protected synchronized Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (name.equals(CheckRunner.class.getName()) || findResource(name + ".class") == null) {
                return super.loadClass(name, resolve);
            }
            Class<?> loaded = findLoadedClass(name);
            return loaded != null ? loaded : findClass(name);
        }
    }

    private CheckRunner() {}

    public static void main(String[] args) {
        try {
            for (String line = INPUT.readLine(); line != null; line = INPUT.readLine()) {
                run(line.split(" ", -1));
                System.out.println("runner: passed");
            }
        } catch (Exception | LinkageError e) {
            (e instanceof InvocationTargetException ? e.getCause() : e).printStackTrace();
        }
        System.exit(1);
    }

    public static void closeAfterwards(AutoCloseable resource) {
        OPEN.push(resource);
    }

    /** Kills the broker with SIGKILL, and returns once it is back. */
    public static void crashBroker() throws IOException {
        ask("crash");
    }

    public static void restartBroker() throws IOException {
        ask("restart");
    }

    /** Restarts the broker, to ask `plaitmq store check` in between. */
    public static int countParked(String queue) throws IOException {
        return Integer.parseInt(ask("parked " + queue));
    }

    private static String ask(String request) throws IOException {
        System.out.println("runner: " + request);
        return INPUT.readLine();
    }

    private static void run(String[] words) throws Exception {
        System.setProperty("address", words[1]);
        System.setProperty("name", words[2]);
        System.setProperty("options", words[3]);
        String[] target = words[0].split("\\.");
        try (FreshClasses classes = new FreshClasses()) {
            Class<?> type = classes.loadClass(target[0]);
            type.getMethod(target[1]).invoke(type.getDeclaredConstructor().newInstance());
            while (!OPEN.isEmpty()) {
                closeQuietly(OPEN.pop());
            }
        }
    }

    private static void closeQuietly(AutoCloseable resource) {
        try {
            resource.close();
        } catch (Exception e) {
            // Checks break connections on purpose.
            System.out.println("while closing: " + e);
        }
    }
}
