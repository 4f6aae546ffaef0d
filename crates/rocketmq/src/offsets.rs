//! Asking for offsets, and committing a group's.

use crate::failure::{Code, Result};
use crate::session::Call;

impl Call<'_, '_, '_> {
    pub fn committed_offset(&mut self) -> Result<()> {
        let (group, partition) = (self.group()?, self.requested_partition()?);
        // RocketMQ starts a new group at 0 on a young topic, whatever its `ConsumeFromWhere`, and
        // programs rely on that.
        let starts_at_zero = self.turn.engine.offsets(partition).start == 0
            && self.request.get("setZeroIfNotFound") != Some("false");
        let offset = self.turn.engine.committed_offset(group, partition).or(starts_at_zero.then_some(0));
        self.reply_offset(
            offset.ok_or_else(|| Code::QueryNotFound.because("the group has no offset in this queue"))?,
        )
    }

    pub fn commit_offset(&mut self) -> Result<()> {
        let (group, partition) = (self.group()?, self.requested_partition()?);
        self.turn.engine.commit_offset(group, partition, self.request.number("commitOffset")?);
        self.reply(&[], &[])
    }

    pub fn offset_at_time(&mut self) -> Result<()> {
        let (partition, wall_ms) =
            (self.requested_partition()?, self.request.number::<i64>("timestamp")?.max(0) as u64);
        let offset =
            if self.request.get("boundaryType").is_some_and(|kind| kind.eq_ignore_ascii_case("upper")) {
                let after = self.turn.engine.offset_at(partition, wall_ms + 1);
                after.saturating_sub(1).max(self.turn.engine.offsets(partition).start)
            } else {
                self.turn.engine.offset_at(partition, wall_ms)
            };
        self.reply_offset(offset)
    }

    /// Clients ask this of topics that do not exist yet, and expect 0.
    pub fn offset_bound(&mut self, is_end: bool) -> Result<()> {
        let offsets = match self.requested_partition() {
            Err(failure) if failure.code == Code::TopicNotExist => 0..0,
            partition => self.turn.engine.offsets(partition?),
        };
        self.reply_offset(if is_end { offsets.end } else { offsets.start })
    }

    pub fn earliest_store_time(&mut self) -> Result<()> {
        let partition = self.requested_partition()?;
        let timestamp = self.turn.engine.stored_ms(partition, 0).map_or(-1, |ms| ms as i64);
        self.reply(&[("timestamp", &timestamp)], &[])
    }

    fn reply_offset(&mut self, offset: u64) -> Result<()> {
        self.reply(&[("offset", &offset)], &[])
    }
}
