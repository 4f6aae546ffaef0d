import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.Recoverable;
import com.rabbitmq.client.RecoveryListener;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/** A client with automatic recovery, under which the test restarts the broker. */
public final class Recovery implements RecoveryListener {
    private final BlockingQueue<Recoverable> recoveries = new LinkedBlockingQueue<>();

    public void carryOn() throws Exception {
        ConnectionFactory factory = Amqp.factory();
        factory.setNetworkRecoveryInterval(200);
        Connection connection = factory.newConnection();
        ((Recoverable) connection).addRecoveryListener(this);
        Channel channel = connection.createChannel();
        channel.confirmSelect();
        channel.basicQos(1);

        String name = Check.NAME;
        channel.queueDeclare(name, true, false, false, null);
        channel.queueBind(name, "amq.topic", name);
        // The restart takes these with it, so the client has to declare them again.
        channel.exchangeDeclare(name, "fanout");
        channel.exchangeBind(name, "amq.topic", name);
        String temporary = channel.queueDeclare().getQueue();
        channel.queueBind(temporary, name, "");
        var work = Amqp.consume(channel, name, false);
        var copies = Amqp.consume(channel, temporary, true);

        Amqp.send(channel, "amq.topic", name, "before");
        channel.waitForConfirmsOrDie(Check.TIMEOUT_MS);
        Check.equal("before", Check.next(work).body());
        Check.equal("before", Check.next(copies).body());
        System.out.println("holding");

        Check.next(recoveries);
        Amqp.Message again = Check.next(work);
        Check.equal("before", again.body());
        Check.that(again.envelope().isRedeliver(), "not flagged as redelivered");
        channel.basicAck(again.tag(), false);
        Amqp.send(channel, "amq.topic", name, "after");
        channel.waitForConfirmsOrDie(Check.TIMEOUT_MS);
        Check.equal("after", Check.next(work).body());
        Check.equal("after", Check.next(copies).body());
    }

    @Override
    public void handleRecovery(Recoverable connection) {
        recoveries.add(connection);
    }

    @Override
    public void handleRecoveryStarted(Recoverable connection) {}
}
