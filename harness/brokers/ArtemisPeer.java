import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;

/** Runs Artemis for speed, syncing its journal. Arguments: the address to listen on, the data directory. */
public final class ArtemisPeer {
    private static final int BLOCK_BYTES = 4096;
    private static final int TIMED_SYNCS = 250;

    private ArtemisPeer() {}

    public static void main(String[] args) throws Exception {
        int syncNanos = quickestSyncNanos(Files.createDirectories(Path.of(args[1])));
        Configuration configuration = new ConfigurationImpl()
                .addAcceptorConfiguration("openwire", args[0] + "?protocols=OPENWIRE;supportAdvisory=false")
                .setSecurityEnabled(false)
                .setJMXManagementEnabled(false)
                // Without libaio this falls back to NIO.
                .setJournalType(JournalType.ASYNCIO)
                .setJournalDatasync(true)
                .setJournalSyncTransactional(true)
                .setJournalSyncNonTransactional(true)
                .setJournalPoolFiles(10)
                .setJournalBufferTimeout_AIO(syncNanos)
                .setJournalBufferTimeout_NIO(syncNanos)
                .setMaxDiskUsage(-1);
        configuration.setBrokerInstance(new File(args[1]));
        EmbeddedActiveMQ broker = new EmbeddedActiveMQ().setConfiguration(configuration).start();
        if (!broker.getActiveMQServer().isActive()) {
            System.exit(1);
        }
        System.out.println("ready with " + configuration.getJournalType() + ", syncing every " + syncNanos + " ns");
        Thread.currentThread().join();
    }

    /** An installation fits the journal's flush interval to the disk. NIO's default allows 300 syncs a second. */
    private static int quickestSyncNanos(Path directory) throws IOException {
        long quickest = Long.MAX_VALUE;
        try (FileChannel file = FileChannel.open(directory.resolve("sync-timing"),
                StandardOpenOption.CREATE, StandardOpenOption.WRITE, StandardOpenOption.DELETE_ON_CLOSE)) {
            for (int i = 0; i < TIMED_SYNCS; i++) {
                long start = System.nanoTime();
                file.write(ByteBuffer.allocate(BLOCK_BYTES), 0);
                file.force(false);
                quickest = Math.min(quickest, System.nanoTime() - start);
            }
        }
        return (int) quickest;
    }
}
