import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.DefaultConsumer;
import com.rabbitmq.client.LongString;
import java.math.BigDecimal;
import java.util.Date;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/** What applications of the Java client commonly do. */
public final class ClientChecks {
    private static final String QUEUE = Check.NAME;
    private static final String REPLY_TO = "amq.rabbitmq.reply-to";

    private final Channel channel;

    public ClientChecks() throws Exception {
        channel = Amqp.channel();
    }

    public void confirmedWorkArrivesInOrderUnderGlobalPrefetch() throws Exception {
        declare(Map.of());
        channel.confirmSelect();
        for (String body : Check.numbers(0, 500)) {
            Amqp.send(channel, "", QUEUE, body);
        }
        channel.waitForConfirmsOrDie(Check.TIMEOUT_MS);
        channel.basicQos(7, true);
        var messages = Amqp.consume(channel, QUEUE, false);
        for (String body : Check.numbers(0, 500)) {
            Amqp.Message message = Check.next(messages);
            Check.equal(body, message.body());
            channel.basicAck(message.tag(), false);
        }
    }

    public void transactionPublishesOnlyWhatIsCommitted() throws Exception {
        declare(Map.of());
        channel.txSelect();
        Amqp.send(channel, "", QUEUE, "rolled back");
        channel.txRollback();
        Amqp.send(channel, "", QUEUE, "committed");
        channel.txCommit();
        Check.equal("committed", Check.next(Amqp.consume(channel, QUEUE, true)).body());
    }

    public void deadLetterKeepsItsHeadersAndGainsTypedHistory() throws Exception {
        String dead = channel.queueDeclare().getQueue();
        declare(Map.of("x-message-ttl", 0, "x-dead-letter-exchange", "", "x-dead-letter-routing-key", dead));
        Map<String, Object> headers = new HashMap<>(Map.of(
                "byte", (byte) -1, "short", (short) -2, "int", -3, "long", -4L, "float", 1.5f, "double", 2.5,
                "decimal", new BigDecimal("1.25"), "time", new Date(1000), "list", List.of(true, Map.of("a", 1)),
                "bytes", new byte[] {0, -1}));
        headers.put("void", null);
        channel.basicPublish("", QUEUE, Amqp.persistent().headers(headers).build(), new byte[0]);

        Map<String, Object> received = Check.next(Amqp.consume(channel, dead, true)).properties().getHeaders();
        headers.forEach((name, value) -> Check.equal(value, received.get(name)));
        Map<?, ?> death = (Map<?, ?>) ((List<?>) received.get("x-death")).get(0);
        Check.equal(1L, death.get("count"));
        Check.equal("expired", ((LongString) death.get("reason")).toString());
        Check.that(death.get("time") instanceof Date, "the time is " + death.get("time"));
    }

    public void callIsAnsweredByDirectReplyTo() throws Exception {
        declare(Map.of());
        var replies = Amqp.consume(channel, REPLY_TO, true);
        channel.basicPublish("", QUEUE, Amqp.persistent().replyTo(REPLY_TO).build(), "ping".getBytes(UTF_8));
        Channel server = Amqp.channel();
        Amqp.send(server, "", Check.next(Amqp.consume(server, QUEUE, true)).properties().getReplyTo(), "pong");
        Check.equal("pong", Check.next(replies).body());
    }

    public void listenersHearOfReturnsAndCancellations() throws Exception {
        declare(Map.of());
        BlockingQueue<String> events = new LinkedBlockingQueue<>();
        channel.addReturnListener((code, text, exchange, key, properties, body) -> events.add(code + " " + text));
        channel.basicPublish("amq.direct", QUEUE, true, new AMQP.BasicProperties(), new byte[0]);
        Check.equal("312 NO_ROUTE", Check.next(events));
        String tag = channel.basicConsume(QUEUE, new DefaultConsumer(channel) {
            @Override
            public void handleCancel(String cancelled) {
                events.add(cancelled);
            }
        });
        Amqp.channel().queueDelete(QUEUE);
        Check.equal(tag, Check.next(events));
    }

    private void declare(Map<String, Object> arguments) throws Exception {
        channel.queueDeclare(QUEUE, true, false, false, arguments);
    }
}
