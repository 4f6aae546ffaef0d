import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import javax.jms.Message;
import javax.jms.Session;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQTextMessage;
import org.apache.activemq.util.ByteSequence;
import org.apache.rocketmq.client.consumer.MessageSelector;

/** Dead letters cross, and a message that cannot cross becomes one. */
public final class DeadLetterChecks extends Clients {
    private static final String LONG_ID = "c".repeat(300);
    private static final String NO_ROOM = "correlation_id has 300 bytes";

    private final String queue = "individual." + name;
    private final String deadQueue = "ActiveMQ.DLQ.Queue." + queue;

    public void jmsDeadLetterIsReadOverAmqp() throws Exception {
        amqp.declare(deadQueue, Map.of());
        jms.send(JmsParty.queue(queue), jms.message(TEXT, Map.of("word", TEXT)));
        poison(queue);
        var got = amqp.consume(deadQueue, true).call();
        Check.equal(new Party.Note(TEXT, TEXT), new Party.Note(got.text(), (String) got.headers().get("word")));
        Check.equal(queue, got.headers().get("x-first-death-queue"));
        Check.equal("delivery_limit", got.headers().get("x-first-death-reason"));
        mentions(got.headers().get("dlqDeliveryFailureCause"), "RedeliveryPolicy");
    }

    public void amqpMessagePoisonedByJmsIsReadOverJms() throws Exception {
        jms.session().createProducer(JmsParty.queue(queue));
        amqp.send("", queue, AmqpParty.plainText(), TEXT);
        poison(queue);
        Message dead = jms.consume(JmsParty.queue(deadQueue)).call();
        Check.equal(TEXT, JmsParty.text(dead));
        Check.equal(JmsParty.queue(queue), ((ActiveMQMessage) dead).getOriginalDestination());
        mentions(dead.getStringProperty("dlqDeliveryFailureCause"), "RedeliveryPolicy");
    }

    public void amqpMessagePoisonedByJmsGoesToItsDeadLetterExchange() throws Exception {
        String dead = amqp.declareWithDeadLetters(name);
        amqp.send("", name, AmqpParty.plainText(), TEXT);
        poison(name);
        var got = amqp.consume(dead, true).call();
        Check.equal(List.of(TEXT, "delivery_limit"), List.of(got.text(), got.headers().get("x-first-death-reason")));
    }

    public void jmsMessageRejectedOverAmqpIsReadOverJms() throws Exception {
        jms.send(JmsParty.queue(queue), jms.message(TEXT));
        amqp.channel().basicReject(amqp.consume(queue, false).call().envelope().getDeliveryTag(), false);
        mentions(causeIn(deadQueue), "A consumer rejected it");
    }

    public void selectorSeesTheCauseOfAnAmqpDeadLetter() throws Exception {
        String dead = amqp.declareWithDeadLetters(name);
        amqp.send("", name, AmqpParty.plainText(), TEXT);
        amqp.channel().basicReject(amqp.consume(name, false).call().envelope().getDeliveryTag(), false);
        Check.eventually("the dead letter", () -> amqp.channel().messageCount(dead) == 1);
        amqp.send("", dead, AmqpParty.plainText().type("last"), END);
        var next = jms.consume(JmsParty.queue(dead), "dlqDeliveryFailureCause LIKE '%rejected%' OR JMSType = 'last'");
        Check.equal(TEXT, JmsParty.text(next.call()));
    }

    public void longIdDoesNotBlockAnAmqpConsumer() throws Exception {
        sendLongIdThenEnd();
        amqp.channel().basicQos(1);
        var got = amqp.consume(queue, false).call();
        Check.equal(END, got.text());
        amqp.channel().basicAck(got.envelope().getDeliveryTag(), true);
        longIdIsDead();
    }

    public void longIdIsNotLostToAutoAck() throws Exception {
        sendLongIdThenEnd();
        Check.equal(END, amqp.consume(queue, true).call().text());
        longIdIsDead();
    }

    public void longIdDoesNotBlockAGet() throws Exception {
        sendLongIdThenEnd();
        Check.equal(END, new String(amqp.channel().basicGet(queue, false).getBody(), UTF_8));
        longIdIsDead();
    }

    public void longIdIsNotLostToAGetWithAutoAck() throws Exception {
        sendLongId();
        Check.equal(null, amqp.channel().basicGet(queue, true));
        longIdIsDead();
    }

    public void longIdDoesNotBlockItsUnitOfOrder() throws Exception {
        Message message = jms.message(TEXT, Map.of("JMS_BEA_UnitOfOrder", "unit"));
        message.setJMSCorrelationID(LONG_ID);
        jms.send(JmsParty.queue(queue), message);
        jms.send(JmsParty.queue(queue), jms.message(END, Map.of("JMS_BEA_UnitOfOrder", "unit")));
        Check.equal(END, amqp.consume(queue, false).call().text());
        longIdIsDead();
    }

    public void propertiesBeyondAFrameDoNotBlockAmqp() throws Exception {
        jms.send(JmsParty.queue(queue), jms.message(TEXT, Map.of("word", "w".repeat(200_000))));
        jms.send(JmsParty.queue(queue), jms.message(END));
        Check.equal(END, amqp.consume(queue, true).call().text());
        mentions(causeIn(deadQueue), "do not fit an AMQP frame");
    }

    public void damagedJmsBodyDoesNotBlockAmqp() throws Exception {
        ActiveMQTextMessage damaged = new ActiveMQTextMessage();
        damaged.setContent(new ByteSequence("not zlib".getBytes(UTF_8)));
        damaged.setCompressed(true);
        jms.send(JmsParty.queue(queue), damaged);
        jms.send(JmsParty.queue(queue), jms.message(END));
        Check.equal(END, amqp.consume(queue, true).call().text());
        mentions(causeIn(deadQueue), "does not decompress");
    }

    /** Its dead letter cannot be converted either, so it is only counted. */
    public void damagedRocketBodyDoesNotBlockJms() throws Exception {
        rocket.create("Damaged", 1);
        amqp.declare("damaged.dead", Map.of());
        var next = jms.notes("Damaged");
        rocket.send(new org.apache.rocketmq.common.message.Message("Damaged", TEXT.repeat(2000).getBytes(UTF_8)) {
            /** The producer calls this with the compressed body. */
            @Override
            public void setBody(byte[] body) {
                super.setBody(Arrays.copyOf(body, body.length / 2));
            }
        });
        rocket.publish("Damaged", END, Map.of());
        Check.that(END.equals(next.call().text()), "a part of the body was delivered");
        Check.eventually("the dead letter", () -> amqp.channel().messageCount("damaged.dead") == 1);
    }

    public void longRocketIdDoesNotBlockAmqp() throws Exception {
        rocket.create(name, 1);
        String dead = amqp.declareWithDeadLetters(name);
        amqp.channel().queueBind(name, AmqpParty.TOPICS, name);
        rocket.publish(name, TEXT, Map.of("CORRELATION_ID", LONG_ID));
        rocket.publish(name, END, Map.of());
        Check.equal(END, amqp.consume(name, true).call().text());
        mentions(causeIn(dead), NO_ROOM);
    }

    public void whatRocketCannotCarryGoesToItsGroupsDeadLetters() throws Exception {
        rocket.create(name, 1);
        var amqpNext = amqp.notes(name);
        jms.publish(name, TEXT, Map.of("word", "a\u0001b"));
        amqp.publish(name, TEXT, Map.of("word", "w".repeat(40_000)));
        amqp.publish(name, "b".repeat((4 << 20) + 1), Map.of());
        amqp.publish(name, END, Map.of());
        Check.equal(END, RocketParty.text(rocket.consume(name, name, MessageSelector.byTag("*")).call()));
        Check.eventually("three dead letters", () -> rocket.countDeadLetters(name) == 3);
        Check.equal("a\u0001b", amqpNext.call().word());
    }

    /** RocketMQ's producers refuse an empty body, and the 4.x push consumer never gets past one. */
    public void emptyBodyDoesNotBlockRocket() throws Exception {
        rocket.create(name, 1);
        amqp.publish(name, "", Map.of());
        amqp.publish(name, END, Map.of());
        Check.equal(END, RocketParty.text(rocket.consume(name, name, MessageSelector.byTag("*")).call()));
        Check.eventually("the dead letter", () -> rocket.countDeadLetters(name) == 1);
    }

    private static void poison(String queue) throws Exception {
        Session session = new JmsParty("?jms.redeliveryPolicy.maximumRedeliveries=0").connect().createSession(true, 0);
        JmsParty.receive(session.createConsumer(JmsParty.queue(queue)));
        session.rollback();
    }

    private void sendLongId() throws Exception {
        Message message = jms.message(TEXT);
        message.setJMSCorrelationID(LONG_ID);
        jms.send(JmsParty.queue(queue), message);
    }

    private void sendLongIdThenEnd() throws Exception {
        sendLongId();
        jms.send(JmsParty.queue(queue), jms.message(END));
    }

    private void longIdIsDead() throws Exception {
        Message dead = jms.consume(JmsParty.queue(deadQueue)).call();
        Check.equal(List.of(TEXT, LONG_ID), List.of(JmsParty.text(dead), dead.getJMSCorrelationID()));
        mentions(dead.getStringProperty("dlqDeliveryFailureCause"), NO_ROOM);
        Check.equal(0L, amqp.channel().messageCount(queue));
    }

    private String causeIn(String dead) throws Exception {
        return jms.consume(JmsParty.queue(dead)).call().getStringProperty("dlqDeliveryFailureCause");
    }

    private static void mentions(Object cause, String words) {
        Check.that(String.valueOf(cause).contains(words), "the cause is " + cause);
    }
}
