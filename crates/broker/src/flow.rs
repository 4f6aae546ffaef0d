//! How much one connection may do before others get their turn, and when it must wait.
//!
//! Long turns and large batches are fastest, but a light sender waits for each of them several times over.
//! So for as long as there is one, those who flood take short turns and keep the batches small.

use plaitmq_engine::Engine;

pub(crate) const READ_BYTES_MAX: usize = 256 << 10;
/// A connection that moves this much at once is flooding: it yields to others, and may be paced.
pub(crate) const FLOOD_BYTES: usize = 32 << 10;
/// How far deliveries may run ahead of the socket. It takes all that one read can publish.
pub(crate) const WINDOW_BYTES: usize = 2 * READ_BYTES_MAX;
/// A client that sends requests and reads no answers is not read from beyond this.
const UNREAD_ANSWER_BYTES_MAX: usize = 4 << 20;
/// What other clients send it cannot be held back like that, so beyond this it is closed.
const UNREAD_NOTICE_BYTES_MAX: usize = 64 << 20;

/// A sender is light once it has not flooded for this long.
const FLOOD_MEMORY_MS: u64 = 1_000;
/// How long the others give way after it has sent.
const SHARING_MS: u64 = 1_000;
const SHARED_TURN_REQUESTS: usize = 128;
const SHARED_UNSYNCED_BYTES: u64 = 1 << 20;

/// Why input is left unread.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Brake {
    #[default]
    Off,
    Congested,
    DiskFull,
    PausedUntil(u64),
    UnreadAnswers,
}

/// Until when a light sender is about.
#[derive(Default)]
pub(crate) struct Sharing {
    until_ms: u64,
}

#[derive(Default)]
pub(crate) struct Flow {
    pub brake: Brake,
    /// Its last read was large.
    is_flooding: bool,
    heavy_until_ms: u64,
    is_sharing: bool,
    /// Answers, and notices from other clients, written since the output outgrew its window.
    excess_bytes: usize,
    excess_notice_bytes: usize,
}

impl Flow {
    pub fn note_input(&mut self, bytes: usize, now_ms: u64) {
        self.is_flooding = bytes >= FLOOD_BYTES;
        if self.is_flooding {
            self.heavy_until_ms = now_ms + FLOOD_MEMORY_MS;
        }
    }

    pub fn begin_turn(&mut self, engine: &mut Engine, sharing: &Sharing, unsent_bytes: usize) {
        let now_ms = engine.now().steady_ms;
        self.is_sharing = now_ms < sharing.until_ms;
        if unsent_bytes < WINDOW_BYTES {
            (self.excess_bytes, self.excess_notice_bytes) = (0, 0);
        }
        self.brake = match self.brake {
            _ if self.excess_bytes > UNREAD_ANSWER_BYTES_MAX => Brake::UnreadAnswers,
            Brake::Congested if self.is_ahead_of_disk(engine) => Brake::Congested,
            Brake::PausedUntil(until_ms) if now_ms < until_ms => self.brake,
            _ => Brake::Off,
        };
    }

    pub fn requests_max(&self) -> usize {
        if self.is_sharing { SHARED_TURN_REQUESTS } else { usize::MAX }
    }

    /// A turn that `was_cut` short goes on with the same read.
    pub fn end_turn(&mut self, engine: &mut Engine, sharing: &mut Sharing, was_cut: bool) {
        let now_ms = engine.now().steady_ms;
        if !engine.has_published() || self.brake != Brake::Off {
            return;
        }
        if now_ms >= self.heavy_until_ms {
            sharing.until_ms = now_ms + SHARING_MS;
        }
        if self.is_ahead_of_disk(engine) {
            self.brake = Brake::Congested;
        } else if self.is_flooding && !was_cut && engine.pause_ms() > 0 {
            self.brake = Brake::PausedUntil(now_ms + engine.pause_ms());
        }
    }

    /// Takes the output's unsent bytes before and after answers were written.
    pub fn note_answers(&mut self, before: usize, after: usize) {
        self.excess_bytes += excess(before, after);
    }

    /// Likewise. Says whether the client may stay.
    pub fn note_notice(&mut self, before: usize, after: usize) -> bool {
        self.excess_notice_bytes += excess(before, after);
        self.excess_notice_bytes <= UNREAD_NOTICE_BYTES_MAX
    }

    fn is_ahead_of_disk(&self, engine: &mut Engine) -> bool {
        let store = engine.store();
        store.is_congested()
            || self.is_sharing && self.is_flooding && store.unsynced_bytes() > SHARED_UNSYNCED_BYTES
    }
}

fn excess(before: usize, after: usize) -> usize {
    if before >= WINDOW_BYTES { after - before } else { 0 }
}
