import java.io.File;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.store.kahadb.KahaDBPersistenceAdapter;

/** Runs ActiveMQ Classic 6 for speed, syncing KahaDB. Arguments: the address to listen on, the data directory. */
public final class ActiveMq6Peer {
    private ActiveMq6Peer() {}

    public static void main(String[] args) throws Exception {
        KahaDBPersistenceAdapter store = new KahaDBPersistenceAdapter();
        store.setDirectory(new File(args[1], "kahadb"));
        store.setJournalDiskSyncStrategy("always");
        // A sync over written blocks is quicker than one in a sparse file.
        store.setPreallocationStrategy("zeros");
        BrokerService broker = new BrokerService();
        broker.setDataDirectoryFile(new File(args[1]));
        broker.setPersistenceAdapter(store);
        broker.addConnector(args[0]);
        broker.setAdvisorySupport(false);
        broker.setUseJmx(false);
        broker.start();
        broker.waitUntilStarted();
        System.out.println("ready");
        broker.waitUntilStopped();
    }
}
