import java.io.Externalizable;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.ObjectInput;
import java.io.ObjectOutput;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.sql.Timestamp;
import java.time.DayOfWeek;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.time.ZonedDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Date;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.UUID;
import java.util.Vector;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.remoting.support.RemoteInvocation;

/** Writes the streams beside it. With Spring 5.3: java -cp spring-context.jar:spring-core.jar Streams.java */
public final class Streams {
    private Streams() { }

    /** A superclass with a field that its subclass hides. */
    static class Entity implements Serializable {
        long id = 1;
    }

    /** An object in a cycle. */
    static class Order extends Entity {
        long id = 2;
        DayOfWeek day = DayOfWeek.MONDAY;
        Order self = this;
    }

    /** Writes its own data in place of its fields. */
    static class Custom implements Serializable {
        int count = 7;
        String name = "n";

        private void writeObject(ObjectOutputStream out) throws IOException {
            out.writeInt(count);
            out.writeObject(name);
        }
    }

    /** Writes external data. */
    static class External implements Externalizable {
        public void writeExternal(ObjectOutput out) throws IOException {
            out.writeShort(258);
            out.writeObject("e");
        }

        public void readExternal(ObjectInput in) { }
    }

    /** Stands behind a proxy. */
    record Handler(int port) implements InvocationHandler, Serializable {
        public Object invoke(Object proxy, Method method, Object[] arguments) {
            return null;
        }
    }

    public static void main(String[] arguments) throws IOException {
        write("invocation", new RemoteInvocation("updateStock",
            new Class<?>[] {long.class, int.class}, new Object[] {1200839005L, 75}));
        write("invocations", new RemoteInvocation[] {new RemoteInvocation("ping", new Class<?>[0], null),
            new RemoteInvocation("tag", new Class<?>[] {String.class, int[][].class, Order[].class},
                new Object[] {"a\"b", new int[][] {{1, -2}}, null})});
        write("primitives", new Object[] {true, (byte) -1, '\u00e9', (short) -2, 3, Long.MIN_VALUE, 0.1f, Double.NaN,
            "\0\n\ud83d\ude00", "a\ud83db", new byte[] {1, -1}, String[].class});
        write("values", new Object[] {new Date(-1), new Timestamp(951782400123L), new BigDecimal("-0.050"),
            new BigDecimal("1E+3"), BigInteger.TWO.pow(70), BigInteger.ZERO, new UUID(1, -1),
            Instant.parse("2024-02-29T01:02:03.000004Z"), LocalDate.of(2024, 12, 31),
            LocalDateTime.parse("2024-01-02T03:00"), OffsetDateTime.parse("2024-01-02T03:04:05.006-03:30"),
            ZonedDateTime.parse("2024-01-02T03:04+01:00[Europe/Paris]")});
        List<Integer> list = List.of(1, 2);
        write("lists", new Object[] {list, new ArrayList<>(list), new LinkedList<>(list), new HashSet<>(list),
            new TreeSet<>(list), new Vector<>(list), Arrays.asList(1, 2), Collections.unmodifiableList(list)});
        Map<String, Integer> map = Map.of("k", 1);
        write("maps", new Object[] {map, new HashMap<>(map), new LinkedHashMap<>(map), new TreeMap<>(map),
            new ConcurrentHashMap<>(map), Collections.singletonMap("k", 1), Map.of(list, 1)});
        write("objects", new Object[] {new Order(), new Custom(), new External(),
            Proxy.newProxyInstance(null, new Class<?>[] {Runnable.class}, new Handler(80))});
        Throwable failure = new IllegalStateException("no stock", new IOException());
        failure.setStackTrace(new StackTraceElement[] {new StackTraceElement("Shop", "sell", "Shop.java", 9)});
        failure.getCause().setStackTrace(new StackTraceElement[0]);
        write("throwable", failure);
    }

    private static void write(String name, Object object) throws IOException {
        try (ObjectOutputStream out = new ObjectOutputStream(new FileOutputStream(name + ".ser"))) {
            out.writeObject(object);
        }
    }
}
