//! A connection's outgoing bytes, in order, each held back until what it reports is on disk.

use std::collections::VecDeque;

use plaitmq_engine::CommitPoint;

#[derive(Default)]
pub struct Output {
    buffer: Vec<u8>,
    sent: usize,
    /// The bytes from each offset on wait for its point. Offsets and points both rise.
    holds: VecDeque<(usize, CommitPoint)>,
    committed: CommitPoint,
}

impl Output {
    /// Append whole frames only.
    #[inline]
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }

    /// Holds back all that is written from now on.
    #[inline]
    pub(crate) fn hold_until(&mut self, point: CommitPoint) {
        if point > self.holds.back().map_or(self.committed, |(_, last)| *last) {
            self.holds.push_back((self.buffer.len(), point));
        }
    }

    pub(crate) fn release(&mut self, committed: CommitPoint) {
        self.committed = committed;
        self.holds.drain(..self.holds.partition_point(|(_, point)| *point <= committed));
    }

    pub(crate) fn is_held(&self) -> bool {
        !self.holds.is_empty()
    }

    pub(crate) fn unsent_bytes(&self) -> usize {
        self.buffer.len() - self.sent
    }

    pub(crate) fn sendable(&self) -> &[u8] {
        &self.buffer[self.sent..self.holds.front().map_or(self.buffer.len(), |(offset, _)| *offset)]
    }

    pub(crate) fn mark_sent(&mut self, bytes: usize) {
        self.sent += bytes;
        // Moving the rest down only once it is the smaller part keeps the cost linear.
        if self.sent >= self.unsent_bytes() {
            self.buffer.drain(..self.sent);
            self.holds.iter_mut().for_each(|(offset, _)| *offset -= self.sent);
            self.sent = 0;
        }
    }

    /// Puts a frame ahead of those that wait for the disk, unless something else can be sent.
    pub(crate) fn send_first(&mut self, frame: &[u8]) {
        if self.sendable().is_empty() {
            self.buffer.splice(self.sent..self.sent, frame.iter().copied());
            self.holds.iter_mut().for_each(|(offset, _)| *offset += frame.len());
        }
    }

    pub(crate) fn shrink(&mut self) {
        self.buffer.shrink_to_fit();
        self.holds.shrink_to_fit();
    }
}
