import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** Runs checks side by side, since they mostly wait, and prints the outcome of each. */
public final class Suite {
    private static final PrintStream REPORT = System.out;

    /** `checks` is a list of `Class.method`, with spaces between. */
    public void run(String checks) throws InterruptedException {
        ExecutorService threads = Executors.newFixedThreadPool(8);
        for (String check : checks.split(" ")) {
            threads.execute(() -> report(check));
        }
        threads.shutdown();
        Check.that(threads.awaitTermination(3, TimeUnit.MINUTES), "a check hangs");
    }

    private static void report(String check) {
        String[] target = check.split("\\.");
        try {
            Class<?> type = Class.forName(target[0]);
            type.getMethod(target[1]).invoke(type.getDeclaredConstructor().newInstance());
            REPORT.println("passed " + check);
        } catch (ReflectiveOperationException | LinkageError e) {
            StringWriter trace = new StringWriter();
            (e.getCause() == null ? e : e.getCause()).printStackTrace(new PrintWriter(trace));
            trace.toString().lines().forEach(line -> REPORT.println("failed " + check + " " + line));
        }
    }
}
