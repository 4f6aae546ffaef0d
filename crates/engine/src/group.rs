//! Consumer groups on streams: their members, committed offsets and partition locks.

use std::collections::BTreeSet;
use std::sync::Arc;

use plaitmq_store::Tier;

use crate::fact::Fact;
use crate::{ClientId, Engine, Event, HostId, Partition, StreamId};

/// How long a lock outlasts its last renewal while its owner is connected.
const LEASE_MS: u64 = 60_000;
/// An owner that is cut off goes on consuming for 30 s after its last renewal, so its lock cannot
/// be given to another any sooner. The rest is a margin.
const ABANDONED_LEASE_MS: u64 = 35_000;

/// One group's state in one partition.
#[derive(Clone, Default)]
pub(crate) struct Cursor {
    /// The first offset that the group has not finished with.
    pub offset: Option<u64>,
    pub lock: Option<Lock>,
}

/// The owner is journalled and the lease is not: a restart counts as a renewal.
#[derive(Clone)]
pub(crate) struct Lock {
    pub owner: Arc<str>,
    renewed_ms: u64,
    renewed_by: Option<ClientId>,
}

#[derive(PartialEq, Eq)]
pub(crate) struct Member {
    client: ClientId,
    /// The streams in which it will commit offsets. They need not exist yet.
    streams: BTreeSet<String>,
}

impl Engine {
    /// Adds a member, or takes note of its new connection or streams, and tells the group.
    pub fn join_group(
        &mut self,
        client: ClientId,
        host: HostId,
        group: &str,
        name: &str,
        streams: BTreeSet<String>,
    ) {
        for stream in streams.iter().filter_map(|stream| self.find_stream(host, stream)).collect::<Vec<_>>() {
            self.follow(group, stream);
        }
        let (members, member) =
            (self.host_mut(host).groups.entry(group.into()).or_default(), Member { client, streams });
        if members.get(name) != Some(&member) {
            members.insert(name.into(), member);
            self.client_mut(client).memberships.insert((host, group.into(), name.into()));
            self.notify_group(host, group);
        }
    }

    /// The groups that have been waiting for a stream of this name.
    pub(crate) fn groups_awaiting(&self, host: HostId, stream: &str) -> BTreeSet<Arc<str>> {
        let groups = self.hosts[&host].groups.iter();
        groups
            .filter(|(_, members)| members.values().any(|member| member.streams.contains(stream)))
            .map(|(name, _)| name.clone())
            .collect()
    }

    pub fn leave_group(&mut self, client: ClientId, host: HostId, group: &str, member: &str) {
        self.client_mut(client).memberships.remove(&(host, group.into(), member.into()));
        let groups = &mut self.host_mut(host).groups;
        let Some(members) = groups
            .get_mut(group)
            .filter(|members| members.get(member).is_some_and(|member| member.client == client))
        else {
            return;
        };
        members.remove(member);
        if members.is_empty() {
            groups.remove(group);
        }
        self.notify_group(host, group);
    }

    pub fn group_members(&self, host: HostId, group: &str) -> impl Iterator<Item = &str> {
        self.hosts[&host].groups.get(group).into_iter().flat_map(|members| members.keys().map(|name| &**name))
    }

    /// Sends [`Event::GroupChanged`] to each member.
    fn notify_group(&mut self, host: HostId, group: &str) {
        let Some((name, members)) = self.hosts[&host].groups.get_key_value(group) else { return };
        let (name, clients) =
            (name.clone(), members.values().map(|member| member.client).collect::<Vec<_>>());
        clients.into_iter().for_each(|client| self.send_event(client, Event::GroupChanged(name.clone())));
    }

    /// Makes a group known to a stream, which from now on keeps what the group has not consumed.
    pub fn follow(&mut self, group: &str, stream: StreamId) {
        if !self.streams[&stream].groups.contains_key(group) {
            self.enact(Tier::Durable, Fact::Followed { group: group.into(), stream });
        }
    }

    pub fn committed_offset(&self, group: &str, partition: Partition) -> Option<u64> {
        self.cursor(group, partition)?.offset
    }

    /// An offset may go backwards, to consume again.
    pub fn commit_offset(&mut self, group: &str, partition: Partition, offset: u64) {
        if self.committed_offset(group, partition) != Some(offset) {
            self.enact(Tier::Durable, Fact::OffsetCommitted { group: group.into(), partition, offset });
        }
    }

    pub fn lock_owner(&self, group: &str, partition: Partition) -> Option<&str> {
        self.cursor(group, partition)?.lock.as_ref().map(|lock| &*lock.owner)
    }

    /// Takes or renews a lock, unless another member has it.
    pub fn lock(&mut self, client: ClientId, group: &str, partition: Partition, member: &str) -> bool {
        match self.lock_owner(group, partition) {
            Some(owner) if owner != member => return false,
            Some(_) => {}
            None => self.enact(
                Tier::Durable,
                Fact::Locked { group: group.into(), partition, owner: Some(member.into()) },
            ),
        }
        let renewed_ms = self.now.steady_ms;
        let cursor = self.cursor_mut(group.into(), partition).expect("the partition exists");
        cursor.lock = Some(Lock { owner: member.into(), renewed_ms, renewed_by: Some(client) });
        true
    }

    /// Tells the group, since another member may be waiting for the partition.
    pub fn unlock(&mut self, group: &str, partition: Partition, member: &str) {
        if self.lock_owner(group, partition) == Some(member) {
            self.enact(Tier::Durable, Fact::Locked { group: group.into(), partition, owner: None });
            self.notify_group(self.streams[&partition.stream].host, group);
        }
    }

    pub(crate) fn expire_locks(&mut self, partition: Partition) {
        let has_expired = |lock: &&Lock| {
            let is_connected = lock.renewed_by.is_some_and(|client| self.clients.contains_key(&client));
            self.now.steady_ms >= lock.renewed_ms + if is_connected { LEASE_MS } else { ABANDONED_LEASE_MS }
        };
        let groups = self.streams[&partition.stream].groups.iter();
        let expired = groups.filter_map(|(group, cursors)| {
            let lock = cursors[partition.index as usize].lock.as_ref().filter(has_expired)?;
            Some((group.clone(), lock.owner.clone()))
        });
        for (group, owner) in expired.collect::<Vec<_>>() {
            self.unlock(&group, partition, &owner);
        }
    }

    pub(crate) fn apply_offset(&mut self, group: Arc<str>, partition: Partition, offset: u64) {
        if let Some(cursor) = self.cursor_mut(group, partition) {
            cursor.offset = Some(offset);
        }
    }

    pub(crate) fn apply_locked(&mut self, group: Arc<str>, partition: Partition, owner: Option<Arc<str>>) {
        let renewed_ms = self.now.steady_ms;
        if let Some(cursor) = self.cursor_mut(group, partition) {
            cursor.lock = owner.map(|owner| Lock { owner, renewed_ms, renewed_by: None });
        }
    }

    /// The facts that would bring back every group's place in a partition.
    pub(crate) fn cursor_facts(&self, partition: Partition) -> impl Iterator<Item = Fact<'static>> {
        self.streams[&partition.stream].groups.iter().flat_map(move |(group, cursors)| {
            let Cursor { offset, lock } = &cursors[partition.index as usize];
            let offset =
                offset.map(|offset| Fact::OffsetCommitted { group: group.clone(), partition, offset });
            let lock = lock.as_ref().map(|lock| Fact::Locked {
                group: group.clone(),
                partition,
                owner: Some(lock.owner.clone()),
            });
            let followed = (partition.index == 0)
                .then(|| Fact::Followed { group: group.clone(), stream: partition.stream });
            followed.into_iter().chain(offset).chain(lock)
        })
    }

    fn cursor(&self, group: &str, partition: Partition) -> Option<&Cursor> {
        self.streams[&partition.stream].groups.get(group)?.get(partition.index as usize)
    }

    pub(crate) fn cursor_mut(&mut self, group: Arc<str>, partition: Partition) -> Option<&mut Cursor> {
        let stream = self.streams.get_mut(&partition.stream)?;
        let cursors =
            stream.groups.entry(group).or_insert_with(|| vec![Cursor::default(); stream.partitions.len()]);
        cursors.get_mut(partition.index as usize)
    }
}
