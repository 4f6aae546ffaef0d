import java.util.List;
import java.util.Map;
import javax.jms.Connection;
import javax.jms.InvalidClientIDException;
import javax.jms.JMSException;
import javax.jms.Session;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.transport.tcp.TcpTransport;

/** Negotiation, client ids and keep-alives. */
public final class ConnectionChecks {
    public void clientIdIsRefusedWhileInUse() throws JMSException {
        Connection first = identified();
        Check.eachFails(Map.of("a second use", ConnectionChecks::identified), InvalidClientIDException.class);
        first.close();
        identified();
    }

    public void keepAlivesHoldAnIdleConnectionOpen() throws Exception {
        Connection connection =
                Jms.connect("wireFormat.maxInactivityDuration=2000&wireFormat.maxInactivityDurationInitalDelay=100");
        TcpTransport link = ((ActiveMQConnection) connection).getTransport().narrow(TcpTransport.class);
        for (int heard = 0; heard < 6; heard++) {
            int before = link.getReceiveCounter();
            Check.eventually("a keep-alive", () -> link.getReceiveCounter() != before);
        }
        Jms.send(connection.createSession(false, Session.AUTO_ACKNOWLEDGE), Jms.QUEUE, List.of("0"));
    }

    public void offeredWireVersionIsUsed() throws JMSException {
        TcpTransport link = Jms.connection(Jms.session()).getTransport().narrow(TcpTransport.class);
        String offer = Jms.TEST_OPTIONS.replaceAll("wireFormat.version=(\\d+).*", "$1");
        int version = link.getWireFormat().getVersion();
        Check.that(offer.isEmpty() ? version >= 10 : version == Integer.parseInt(offer), "version " + version);
    }

    public void clientIdIsFreedWhenItsLinkIsLost() throws Exception {
        Jms.sever(identified().createSession(false, Session.AUTO_ACKNOWLEDGE));
        Check.eventually("the client id", () -> {
            try {
                return identified() != null;
            } catch (InvalidClientIDException e) {
                return false;
            }
        });
    }

    private static Connection identified() throws JMSException {
        Connection connection = Jms.factory("").createConnection();
        connection.setClientID(Check.NAME);
        return Jms.start(connection);
    }
}
