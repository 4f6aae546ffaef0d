import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.GetResponse;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.Destination;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import org.apache.activemq.ActiveMQConnectionFactory;

/** A queue is shared by AMQP and JMS clients. */
public final class QueueChecks extends Clients {
    public void amqpSendsAndJmsReceives() throws Exception {
        amqp.declare(name, Map.of());
        amqp.send("", name, AmqpParty.plainText(), TEXT);
        Message message = jms.consume(JmsParty.queue(name)).call();
        Check.equal(TEXT, JmsParty.text(message));
        Check.equal(JmsParty.queue(name), message.getJMSDestination());
    }

    public void jmsSendsAndAmqpGets() throws Exception {
        jms.send(JmsParty.queue(name), jms.message(TEXT));
        amqp.declare(name, Map.of());
        GetResponse got = amqp.channel().basicGet(name, true);
        Check.equal(TEXT, new String(got.getBody(), UTF_8));
        Check.equal(List.of("", name), List.of(got.getEnvelope().getExchange(), got.getEnvelope().getRoutingKey()));
    }

    public void competingConsumersGetEachMessageOnce() throws Exception {
        amqp.declare(name, Map.of());
        amqp.channel().basicQos(10);
        var amqpNext = amqp.consume(name, false);
        Session holding = new JmsParty("?jms.prefetchPolicy.all=10").connect().createSession(true, 0);
        MessageConsumer consumer = holding.createConsumer(JmsParty.queue(name));
        // Neither acknowledges, so each has room for just half.
        for (int i = 0; i < 20; i += 2) {
            amqp.send("", name, AmqpParty.plainText(), "" + i);
            jms.send(JmsParty.queue(name), jms.message("" + (i + 1)));
        }
        Set<String> texts = new HashSet<>();
        for (int i = 0; i < 10; i++) {
            texts.add(amqpNext.call().text());
        }
        for (int i = 0; i < 10; i++) {
            texts.add(JmsParty.text(JmsParty.receive(consumer)));
        }
        Check.equal(Set.copyOf(Check.numbers(0, 20)), texts);
    }

    public void messageLeftByAmqpIsRedeliveredToJms() throws Exception {
        amqp.declare(name, Map.of());
        amqp.send("", name, AmqpParty.plainText(), TEXT);
        amqp.consume(name, false).call();
        amqp.channel().close();
        Check.equal(true, jms.consume(JmsParty.queue(name)).call().getJMSRedelivered());
    }

    public void repeatedAmqpIdIsNotTakenForADuplicate() throws Exception {
        String url = "failover:tcp://" + System.getProperty("openwire");
        Connection connection = new ActiveMQConnectionFactory(url).createConnection();
        connection.start();
        var consumer = connection.createSession(false, Session.AUTO_ACKNOWLEDGE).createConsumer(JmsParty.queue(name));
        for (String id : List.of("same", "ID:host-1-1:1:1:1:1")) {
            for (String text : Check.numbers(0, 3)) {
                amqp.send("", name, AmqpParty.plainText().messageId(id), text);
                Check.equal(text, JmsParty.text(JmsParty.receive(consumer)));
            }
        }
    }

    public void priorityOrdersMessagesOfBothOrigins() throws Exception {
        MessageProducer producer = jms.session().createProducer(JmsParty.queue(name));
        producer.send(jms.message("2"), DeliveryMode.PERSISTENT, 2, 0);
        amqp.send("", name, AmqpParty.plainText(), "none");
        producer.send(jms.message("6"), DeliveryMode.PERSISTENT, 6, 0);
        amqp.send("", name, AmqpParty.plainText().priority(200), "200");
        var next = amqp.consume(name, true);
        for (String text : List.of("200", "6", "none", "2")) {
            Check.equal(text, next.call().text());
        }
    }

    public void unitOfOrderHoldsAcrossProtocols() throws Exception {
        jms.send(JmsParty.queue(name), jms.message("first", Map.of("JMS_BEA_UnitOfOrder", "unit")));
        amqp.send("", name, AmqpParty.plainText().headers(Map.of("x-unit-of-order", "unit")), "second");
        amqp.send("", name, AmqpParty.plainText(), "free");
        GetResponse first = amqp.channel().basicGet(name, false);
        var next = jms.consume(JmsParty.queue(name));
        Check.equal("free", JmsParty.text(next.call()));
        amqp.channel().basicAck(first.getEnvelope().getDeliveryTag(), false);
        Check.equal("second", JmsParty.text(next.call()));
    }

    public void amqpAnswersOnAJmsTemporaryQueue() throws Exception {
        Destination replies = jms.session().createTemporaryQueue();
        var next = jms.consume(replies);
        Message request = jms.message(TEXT);
        request.setJMSReplyTo(replies);
        jms.send(JmsParty.queue(name), request);
        var asked = amqp.consume(name, true).call().properties();
        amqp.send("", asked.getReplyTo(), AmqpParty.plainText().correlationId(asked.getMessageId()), "答复");
        Message reply = next.call();
        Check.equal("答复", JmsParty.text(reply));
        Check.equal(request.getJMSMessageID(), reply.getJMSCorrelationID());
        Check.equal(replies, reply.getJMSDestination());
    }

    public void amqpAnswersOnAJmsTopic() throws Exception {
        for (Destination replies : List.of(JmsParty.topic(name), jms.session().createTemporaryTopic())) {
            var next = jms.consume(replies);
            Message request = jms.message(TEXT);
            request.setJMSReplyTo(replies);
            jms.send(JmsParty.queue(name), request);
            String[] address = amqp.channel().basicGet(name, true).getProps().getReplyTo().split("/", -1);
            amqp.send(address[0], address[1], AmqpParty.plainText(), "答复");
            Message reply = next.call();
            Check.equal("答复", JmsParty.text(reply));
            Check.equal(replies, reply.getJMSDestination());
        }
    }

    public void jmsAnswersOnAnExclusiveQueue() throws Exception {
        jmsAnswers(amqp.channel().queueDeclare().getQueue());
    }

    public void jmsAnswersOnAnExclusiveQueueThatTheClientNamed() throws Exception {
        jmsAnswers(amqp.channel().queueDeclare(name + ".replies", false, true, true, Map.of()).getQueue());
    }

    public void jmsAnswersADirectReplyTo() throws Exception {
        jmsAnswers("amq.rabbitmq.reply-to");
    }

    private void jmsAnswers(String replies) throws Exception {
        var next = amqp.consume(replies, true);
        var requests = jms.consume(JmsParty.queue(name));
        amqp.send("", name, AmqpParty.plainText().replyTo(replies).correlationId("请求-1"), TEXT);
        Message request = requests.call();
        Message reply = jms.message("答复");
        reply.setJMSCorrelationID(request.getJMSCorrelationID());
        jms.send(request.getJMSReplyTo(), reply);
        var got = next.call();
        Check.equal(List.of("答复", "请求-1"), List.of(got.text(), got.properties().getCorrelationId()));
    }
}
