import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.AMQP.BasicProperties;
import java.io.ByteArrayInputStream;
import java.io.ObjectInputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.ObjectMessage;
import javax.jms.StreamMessage;
import org.apache.rocketmq.common.message.MessageExt;

/** What each kind of body becomes. */
public final class BodyChecks extends Clients {
    private static final byte[] BINARY = {0, 1, 2, -1, -2};
    private static final String LONG_TEXT = TEXT.repeat(2000);
    private static final String JAVA_OBJECT = "application/x-java-serialized-object";

    public void bytesStayBytesEvenIfTheyReadAsText() throws Exception {
        rocket.create(name, 1);
        var amqpNext = amqp.subscribe(name);
        var jmsNext = jms.consume(JmsParty.topic(name));
        var rocketNext = rocket.consume(name);
        for (byte[] bytes : List.of(BINARY, TEXT.getBytes(UTF_8))) {
            amqp.send(AmqpParty.TOPICS, name, new BasicProperties.Builder(), bytes);
            jms.send(JmsParty.topic(name), jms.message(bytes));
            rocket.send(new org.apache.rocketmq.common.message.Message(name, bytes));
            for (int sender = 0; sender < 3; sender++) {
                var got = amqpNext.call();
                Check.equal(bytes, got.body());
                Check.equal(null, got.properties().getContentType());
                Check.equal(bytes, JmsParty.bytes(jmsNext.call()));
                Check.equal(bytes, rocketNext.call().getBody());
            }
        }
    }

    public void contentTypeDecidesWhatJmsGets() throws Exception {
        var next = jms.consume(JmsParty.queue(name));
        for (String type : List.of("text/csv; charset=UTF-8", "application/json", "application/soap+xml")) {
            amqp.send("", name, AmqpParty.plainText().contentType(type), TEXT + "\0");
            Message message = next.call();
            Check.equal(TEXT + "\0", JmsParty.text(message));
            Check.equal(type, message.getStringProperty("contentType"));
        }
        amqp.send("", name, AmqpParty.plainText(), BINARY);
        Check.equal(BINARY, JmsParty.bytes(next.call()));
        amqp.send("", name, AmqpParty.plainText().contentType("text/plain; charset=GBK"), "abc");
        Check.equal("abc".getBytes(UTF_8), JmsParty.bytes(next.call()));
        amqp.send("", name, AmqpParty.plainText().contentEncoding("gzip"), "abc");
        Message encoded = next.call();
        Check.equal("abc".getBytes(UTF_8), JmsParty.bytes(encoded));
        Check.equal("gzip", encoded.getStringProperty("contentEncoding"));
    }

    public void emptyBodiesCrossBetweenAmqpAndJms() throws Exception {
        var amqpNext = amqp.subscribe(name);
        var jmsNext = jms.consume(JmsParty.topic(name));
        amqp.publish(name, "", Map.of());
        Check.equal("", JmsParty.text(jmsNext.call()));
        jms.send(JmsParty.topic(name), jms.session().createMessage());
        jms.send(JmsParty.topic(name), jms.session().createTextMessage());
        for (int i = 0; i < 3; i++) {
            Check.equal("", amqpNext.call().text());
        }
    }

    public void mapBecomesAJsonObject() throws Exception {
        MapMessage map = jms.session().createMapMessage();
        map.setBytes("bytes", BINARY);
        map.setChar("char", '单');
        map.setFloat("float", 0.1f);
        map.setLong("long", Long.MAX_VALUE);
        map.setBoolean("yes", true);
        map.setString("名", TEXT);
        String json = "{'bytes':'AAEC//4=','char':'单','float':0.1,'long':9223372036854775807,'yes':true,'名':'%s'}";
        // The order of a map's entries is not defined.
        for (String text : asJson(map)) {
            Check.equal(members(json.replace('\'', '"').formatted(TEXT)), members(text));
        }
    }

    public void streamBecomesAJsonArray() throws Exception {
        StreamMessage stream = jms.session().createStreamMessage();
        stream.writeInt(7);
        stream.writeString(TEXT);
        stream.writeString(null);
        stream.writeDouble(Double.NaN);
        stream.writeBytes(BINARY);
        String json = "[7,'%s',null,'NaN','AAEC//4=']".replace('\'', '"').formatted(TEXT);
        Check.equal(List.of(json, json), asJson(stream));
    }

    public void javaObjectPassesAsBytesAndComesBack() throws Exception {
        rocket.create(name, 1);
        var amqpNext = amqp.subscribe(name);
        var object = new ArrayList<>(List.of(TEXT, 7));
        jms.send(JmsParty.topic(name), jms.session().createObjectMessage(object));
        var got = amqpNext.call();
        Check.equal(JAVA_OBJECT, got.properties().getContentType());
        Check.equal(object, new ObjectInputStream(new ByteArrayInputStream(got.body())).readObject());
        MessageExt pulled = rocket.consume(name).call();
        Check.equal(JAVA_OBJECT, pulled.getProperty("contentType"));
        Check.equal(got.body(), pulled.getBody());

        var jmsNext = jms.consume(JmsParty.topic(name));
        amqp.send(AmqpParty.TOPICS, name, got.properties().builder(), got.body());
        rocket.send(pulled);
        Check.equal(object, ((ObjectMessage) jmsNext.call()).getObject());
        Check.equal(object, ((ObjectMessage) jmsNext.call()).getObject());
    }

    public void compressedJmsBodiesArriveAsPlainOnesDo() throws Exception {
        rocket.create(name, 1);
        var amqpNext = amqp.subscribe(name);
        var rocketNext = rocket.consume(name);
        List<byte[]> bodies = new ArrayList<>();
        for (JmsParty sender : List.of(jms, new JmsParty("?jms.useCompression=true"))) {
            MapMessage map = sender.session().createMapMessage();
            map.setString("text", TEXT);
            StreamMessage stream = sender.session().createStreamMessage();
            stream.writeString(LONG_TEXT);
            Message object = sender.session().createObjectMessage(LONG_TEXT);
            for (Message message : List.of(sender.message(LONG_TEXT), map, stream, object)) {
                sender.send(JmsParty.topic(name), message);
                byte[] body = amqpNext.call().body();
                Check.equal(body, rocketNext.call().getBody());
                bodies.add(body);
            }
        }
        Check.equal(bodies.subList(0, 4).toArray(), bodies.subList(4, 8).toArray());
    }

    /** Later clients compress their whole buffer, and say beforehand how much of it is the body. */
    public void compressedJmsBytesArriveWithoutPadding() throws Exception {
        JmsParty sender = new JmsParty("?jms.useCompression=true");
        sender.send(JmsParty.queue(name), sender.message(BINARY));
        byte[] body = amqp.consume(name, true).call().body();
        Check.equal(BINARY.length, body.length);
        Check.equal(BINARY, body);
    }

    public void compressedRocketBodyArrivesPlain() throws Exception {
        rocket.create(name, 1);
        var subscribers = List.of(amqp.notes(name), jms.notes(name));
        for (String codec : List.of("LZ4", "ZSTD", "ZLIB")) {
            // A producer reads this when it is made. Other checks do not mind which they get.
            System.setProperty("rocketmq.message.compressType", codec);
            new RocketParty().publish(name, LONG_TEXT, Map.of());
            for (var subscriber : subscribers) {
                Check.that(LONG_TEXT.equals(subscriber.call().text()), codec + " changed the body");
            }
        }
    }

    private static Set<String> members(String object) {
        return Set.of(object.substring(1, object.length() - 1).split(","));
    }

    /** As AMQP and RocketMQ get it. */
    private List<String> asJson(Message message) throws Exception {
        rocket.create(name, 1);
        var amqpNext = amqp.subscribe(name);
        jms.send(JmsParty.topic(name), message);
        var got = amqpNext.call();
        MessageExt pulled = rocket.consume(name).call();
        Check.equal("application/json", got.properties().getContentType());
        Check.equal("application/json", pulled.getProperty("contentType"));
        return List.of(got.text(), RocketParty.text(pulled));
    }
}
