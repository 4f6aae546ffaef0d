import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import org.apache.rocketmq.tools.command.MQAdminStartup;

/** Runs mqadmin's own main class, and returns what it printed. Several commands may run at once. */
final class Mqadmin {
    private static final InheritableThreadLocal<OutputStream> OUTPUT = new InheritableThreadLocal<>();

    static {
        PrintStream others = System.err;
        PrintStream byThread = new PrintStream(new OutputStream() {
            @Override
            public void write(int octet) throws IOException {
                (OUTPUT.get() == null ? others : OUTPUT.get()).write(octet);
            }
        }, true, UTF_8);
        System.setOut(byThread);
        System.setErr(byThread);
    }

    private Mqadmin() {}

    /** Runs a command that must print no stack trace, which is how mqadmin reports a failure. */
    static String run(String command) throws Exception {
        String output = attempt(command);
        Check.that(!output.contains("\n\tat "), command + " failed:\n" + output);
        return output;
    }

    /** Runs a command that must print each of `phrases`, where a space stands for any run of them. */
    static String expect(String command, String... phrases) throws Exception {
        return containing(run(command), phrases);
    }

    static String containing(String output, String... phrases) {
        for (String phrase : phrases) {
            Check.that(output.contains(phrase), "no \"" + phrase + "\" in:\n" + output);
        }
        return output;
    }

    static String attempt(String command) throws Exception {
        ByteArrayOutputStream output = new ByteArrayOutputStream();
        Thread thread = new Thread(() -> {
            OUTPUT.set(output);
            MQAdminStartup.main((command + " -n " + Check.ADDRESS).split(" "));
        });
        // Commands name their client after the present millisecond, so they must start apart. They
        // need not end apart, and 5.x often takes three seconds to shut its client down.
        synchronized (Mqadmin.class) {
            thread.start();
            Check.eventually("output from " + command, () -> output.size() > 0 || !thread.isAlive());
        }
        thread.join();
        return output.toString(UTF_8).replaceAll(" +", " ");
    }
}
