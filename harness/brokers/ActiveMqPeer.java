import java.io.File;
import org.apache.activemq.broker.BrokerService;

/** Runs ActiveMQ Classic on KahaDB. Arguments: the address to listen on, the data directory. */
public final class ActiveMqPeer {
    private ActiveMqPeer() {}

    public static void main(String[] args) throws Exception {
        BrokerService broker = new BrokerService();
        broker.addConnector(args[0]);
        broker.setDataDirectoryFile(new File(args[1]));
        broker.setSchedulerSupport(true);
        broker.setUseJmx(false);
        broker.start();
        broker.waitUntilStarted();
        System.out.println("ready");
        broker.waitUntilStopped();
    }
}
