import java.io.BufferedReader;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Loads a broker through its Java clients. Reads the {@link Options} of one run from each line of
 * the pipe named by its argument, so that later runs find the clients' code compiled.
 */
public final class Load {
    private Load() {}

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> fail(error));
        try (BufferedReader runs = Files.newBufferedReader(Path.of(args[0]))) {
            for (String line = runs.readLine(); line != null; line = runs.readLine()) {
                System.out.println("result " + new Run(Options.parse(line)).measure());
            }
        }
        System.exit(0);
    }

    /** Ends the program, because the libraries swallow what their callbacks throw. */
    static void fail(Throwable error) {
        error.printStackTrace();
        Runtime.getRuntime().halt(1);
    }
}
