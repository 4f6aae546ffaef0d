import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;

/** Stands between a client and the broker, on loopback, and fails as a network does. */
final class Proxy {
    private final ServerSocket listener = new ServerSocket(0, 8, InetAddress.getLoopbackAddress());
    private volatile Link link;

    /** One client's socket, and the one to the broker that goes with it. */
    private static final class Link {
        private final Socket client;
        private final Socket broker;
        private volatile boolean losesAnswers;
        private volatile boolean leavesBrokerWaiting;

        Link(Socket client, Socket broker) {
            this.client = client;
            this.broker = broker;
        }

        void copy(Socket from, Socket to) {
            byte[] buffer = new byte[8192];
            try (client) {
                to.setTcpNoDelay(true);
                InputStream input = from.getInputStream();
                for (int length = input.read(buffer); length >= 0; length = input.read(buffer)) {
                    if (to == broker || !losesAnswers) {
                        to.getOutputStream().write(buffer, 0, length);
                    }
                }
            } catch (IOException e) {
                System.out.println("proxy link ended: " + e);
            }
            if (!leavesBrokerWaiting) {
                close(broker);
            }
        }
    }

    Proxy() throws IOException {
        CheckRunner.closeAfterwards(listener);
        new Thread(this::accept).start();
    }

    String address() {
        return listener.getInetAddress().getHostAddress() + ":" + listener.getLocalPort();
    }

    /** Until the client reconnects, nothing from the broker reaches it. */
    void loseAnswers() {
        link.losesAnswers = true;
    }

    void cut() {
        close(link.client);
    }

    /** The client sees its link fail, while the broker still believes in it. */
    void cutUnnoticedByTheBroker() {
        link.leavesBrokerWaiting = true;
        cut();
    }

    private void accept() {
        URI address = URI.create("tcp://" + Check.ADDRESS);
        while (!listener.isClosed()) {
            Socket client = null;
            try {
                client = listener.accept();
                Link opened = new Link(client, new Socket(address.getHost(), address.getPort()));
                link = opened;
                new Thread(() -> opened.copy(opened.client, opened.broker)).start();
                new Thread(() -> opened.copy(opened.broker, opened.client)).start();
            } catch (IOException e) {
                // While the broker is down, the client is turned away and tries again.
                close(client);
            }
        }
    }

    private static void close(Socket socket) {
        try {
            if (socket != null) {
                socket.close();
            }
        } catch (IOException e) {
            throw new IllegalStateException(e);
        }
    }
}
