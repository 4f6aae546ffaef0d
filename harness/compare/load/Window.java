import java.util.concurrent.Semaphore;

/** Bounds the unconfirmed messages of one sender. */
final class Window {
    private final int size;
    private final Semaphore free;

    Window(int size) {
        this.size = size;
        this.free = new Semaphore(size);
    }

    void awaitRoom() throws InterruptedException {
        free.acquire();
    }

    void confirm(int count) {
        free.release(count);
    }

    void awaitAllConfirmed() throws InterruptedException {
        free.acquire(size);
    }
}
