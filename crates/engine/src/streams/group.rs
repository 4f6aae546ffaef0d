//! Consumer groups on streams, and their members.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use plaitmq_store::Tier;

use crate::definition::Definition;
use crate::durability::fact::Fact;
use crate::{ClientId, Engine, Event, Filter, GroupSettings, HostId, RETRY_PREFIX, Read, StreamId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub client: ClientId,
    /// By the names of streams, which need not exist yet.
    pub subscriptions: BTreeMap<String, Filter>,
    /// It reads everything and keeps its offsets to itself, so it pins no stream.
    pub is_broadcasting: bool,
}

impl Member {
    /// Leaves out its retry stream, which a client adds when it sees fit.
    pub fn topics(&self) -> impl Iterator<Item = (&String, &Filter)> {
        self.subscriptions.iter().filter(|(stream, _)| !stream.starts_with(RETRY_PREFIX))
    }

    pub fn disagrees_with(&self, other: &Self) -> bool {
        !(self.is_broadcasting && other.is_broadcasting || self.topics().eq(other.topics()))
    }
}

impl Engine {
    /// Adds a member, or takes note of its new connection or subscriptions, and tells the group.
    pub fn join_group(&mut self, host: HostId, group: &str, name: &str, member: Member) {
        let streams = member.subscriptions.keys().filter(|_| !member.is_broadcasting);
        for stream in streams.filter_map(|stream| self.find_stream(host, stream)).collect::<Vec<_>>() {
            self.follow(group, stream);
        }
        let (members, client) = (self.host_mut(host).groups.entry(group.into()).or_default(), member.client);
        match members.get(name) {
            Some(known) if *known == member => return,
            Some(known) if known.client != client => {
                tracing::warn!(?group, id = ?name, "two connections have the same client id; if both are alive, they consume the same queues");
            }
            _ => {}
        }
        if let Some((other, _)) =
            members.iter().find(|(other, known)| ***other != *name && known.disagrees_with(&member))
        {
            tracing::warn!(?group, first = ?other, second = ?name, "members of a group have different subscriptions, so each skips what only the other wants");
        }
        members.insert(name.into(), member);
        self.client_mut(client).memberships.insert((host, group.into(), name.into()));
        self.announce_change(host, group);
    }

    pub fn leave_group(&mut self, client: ClientId, host: HostId, group: &str, member: &str) {
        self.client_mut(client).memberships.remove(&(host, group.into(), member.into()));
        let groups = &mut self.host_mut(host).groups;
        let members = groups.get_mut(group);
        let Some(members) =
            members.filter(|members| members.get(member).is_some_and(|member| member.client == client))
        else {
            return;
        };
        members.remove(member);
        if members.is_empty() {
            groups.remove(group);
        }
        self.free_given_up_locks(group, member);
        self.announce_change(host, group);
    }

    pub fn members(&self, host: HostId, group: &str) -> impl Iterator<Item = (&Arc<str>, &Member)> {
        self.hosts[&host].groups.get(group).into_iter().flatten()
    }

    /// As which member a client is in a group.
    pub fn member(&self, client: ClientId, host: HostId, group: &str) -> Option<&Member> {
        let members = self.hosts[&host].groups.get(group)?;
        self.member_names(client, group).find_map(|name| members.get(name))
    }

    /// All that have members, settings or offsets.
    pub fn group_names(&self, host: HostId) -> BTreeSet<Arc<str>> {
        let (state, streams) =
            (&self.hosts[&host], self.streams.values().filter(|stream| stream.site.host == host));
        let followers = streams.flat_map(|stream| stream.groups.keys());
        state.groups.keys().chain(state.group_settings.keys()).chain(followers).cloned().collect()
    }

    pub fn followers(&self, stream: StreamId) -> impl Iterator<Item = &Arc<str>> {
        self.streams[&stream].groups.keys()
    }

    pub fn followed_streams(&self, host: HostId, group: &str) -> Vec<StreamId> {
        self.stream_names(host)
            .map(|(_, id)| id)
            .filter(|id| self.streams[id].groups.contains_key(group))
            .collect()
    }

    pub fn group_settings(&self, host: HostId, group: &str) -> GroupSettings {
        self.hosts[&host].group_settings.get(group).cloned().unwrap_or_default()
    }

    pub fn set_group(&mut self, host: HostId, group: &str, settings: GroupSettings) {
        self.enact(Tier::Durable, Fact::Defined(Definition::Group { host, name: group.into(), settings }));
    }

    /// Forgets its settings and offsets, so that streams no longer keep messages for it.
    pub fn delete_group(&mut self, host: HostId, group: &str) {
        self.enact(Tier::Durable, Fact::GroupDeleted { host, group: group.into() });
    }

    pub(crate) fn apply_group_deleted(&mut self, host: HostId, group: &str) {
        self.hosts.get_mut(&host).into_iter().for_each(|host| _ = host.group_settings.remove(group));
        self.streams
            .values_mut()
            .filter(|stream| stream.site.host == host)
            .for_each(|stream| _ = stream.groups.remove(group));
    }

    /// The groups that have been waiting for a stream of this name.
    pub(crate) fn groups_awaiting(&self, host: HostId, stream: &str) -> BTreeSet<Arc<str>> {
        let awaits = |member: &Member| !member.is_broadcasting && member.subscriptions.contains_key(stream);
        let groups = self.hosts[&host].groups.iter();
        groups.filter(|(_, members)| members.values().any(awaits)).map(|(name, _)| name.clone()).collect()
    }

    /// The filters for a stream in a reader's group that are not its own.
    pub(crate) fn rival_filters(&self, stream: StreamId, read: &Read) -> Vec<Filter> {
        let site = &self.streams[&stream].site;
        let mut rivals = Vec::new();
        let members = self.members(site.host, &read.group).filter(|(_, member)| !member.is_broadcasting);
        for filter in members.filter_map(|(_, member)| member.subscriptions.get(&*site.name)) {
            if read.filter != Filter::All && *filter != read.filter && !rivals.contains(filter) {
                rivals.push(filter.clone());
            }
        }
        rivals
    }

    pub(crate) fn member_names<'a>(
        &'a self,
        client: ClientId,
        group: &'a str,
    ) -> impl Iterator<Item = &'a Arc<str>> {
        self.clients[&client]
            .memberships
            .iter()
            .filter(move |(_, name, _)| **name == *group)
            .map(|(.., member)| member)
    }

    pub(crate) fn announce_change(&mut self, host: HostId, group: &str) {
        self.tell_group(host, group, || Event::GroupChanged(group.into()));
    }

    pub(crate) fn tell_group(&mut self, host: HostId, group: &str, event: impl Fn() -> Event) {
        for client in self.members(host, group).map(|(_, member)| member.client).collect::<Vec<_>>() {
            self.send_event(client, event());
        }
    }
}
