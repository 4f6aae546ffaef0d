//! Where a consumer group stands. It is inferred from its pulls, commits and locks.

use plaitmq_engine::{Listed, Spot};
use plaitmq_message::Message;

use super::message::paused_by;
use super::{Language, finding, say, warning_if};
use crate::model::{Finding, Group, GroupPartition, GroupStanding, Kind, Place, Severity, State};
use crate::scan::{GroupCursors, Surroundings};

/// Clients commit every 5 s.
const STALL_MS: u64 = 15_000;

pub(crate) fn group_standing(
    listed: &Listed,
    message: &Message<'_>,
    group: &GroupCursors,
    around: &Surroundings,
    language: Language,
) -> GroupStanding {
    use State::{Consumed, Filtered, Ordered, Paused, Receive, Visible};
    let Spot::Logged { partition, offset } = listed.spot else { unreachable!("only a stream has groups") };
    let (cursor, name) = (&group.cursors[partition as usize], &group.name);
    let committed = cursor.offset.unwrap_or(0);
    let filter = cursor.filters.iter().rev().find(|(from, _)| *from <= offset).map(|(_, filter)| filter);
    let is_wanted = filter.is_none_or(|filter| filter.accepts(&around.readers, message));
    let is_pulled = offset < cursor.pulled_below && group.has_members;
    let holder = cursor.lock.as_ref().map(|lock| &lock.owner);
    let (state, why) = match (&around.settings.pauses.consumption, holder) {
        _ if !is_wanted => {
            let filter = filter.map(ToString::to_string).unwrap_or_default();
            (
                Filtered,
                say!(
                    language,
                    "Group {name} filters it out with {filter:?}, so no member receives it.",
                    "消费组 {name} 的过滤条件 {filter:?} 将其排除，没有成员收到它。"
                ),
            )
        }
        _ if offset < committed && filter.is_none() => {
            (Consumed, say!(language, "Group {name} has moved past it.", "消费组 {name} 已越过该消息。"))
        }
        _ if offset < committed => {
            (Consumed, say!(language, "Group {name} has consumed it.", "消费组 {name} 已消费该消息。"))
        }
        (_, Some(holder)) if is_pulled && offset > committed => (
            Receive,
            say!(
                language,
                "Member {holder} of group {name} has pulled it, and it is behind message {partition}:{committed}, which must be finished first.",
                "消费组 {name} 的成员 {holder} 已拉取；它排在消息 {partition}:{committed} 之后，需等待其完成。"
            ),
        ),
        _ if is_pulled => (
            Receive,
            say!(
                language,
                "Group {name} has pulled it and not committed it; finishing it, or making it a dead letter of that group, moves the group on.",
                "消费组 {name} 已拉取但尚未提交；处理完成或将其转为该组的死信后，消费组才会继续。"
            ),
        ),
        (Some(pause), _) => {
            let paused = paused_by(pause, around.now_ms, language);
            (
                Paused,
                say!(
                    language,
                    "Consumption was paused {paused}; resuming frees it.",
                    "消费已暂停（{paused}）；恢复后即可投递。"
                ),
            )
        }
        (_, Some(holder)) if cursor.lock.as_ref().is_some_and(|lock| !lock.is_connected) => {
            let left = language.duration(
                cursor.lock.as_ref().map_or(0, |lock| lock.lapses_ms.saturating_sub(around.now_ms)),
            );
            (
                Visible,
                say!(
                    language,
                    "Its partition is locked by {holder} of group {name}, which is gone; another member can take the lock in {left}.",
                    "所在分区被消费组 {name} 中已断开的 {holder} 锁定；{left}后其他成员可接管。"
                ),
            )
        }
        _ if !group.has_members => (
            Visible,
            say!(
                language,
                "Group {name} has no consumer; starting one frees it.",
                "消费组 {name} 没有消费者；启动后即可消费。"
            ),
        ),
        _ => (
            Visible,
            say!(
                language,
                "Group {name} has not pulled it yet; it is at offset {committed}.",
                "消费组 {name} 尚未拉取；当前位点为 {committed}。"
            ),
        ),
    };
    GroupStanding {
        state: [state].into_iter().chain(holder.filter(|_| state < Consumed).map(|_| Ordered)).collect(),
        why,
    }
}

/// `conflict` names two members whose subscriptions differ.
pub(crate) fn group_findings(
    group: &Group,
    conflict: Option<(&str, &str)>,
    now_ms: u64,
    language: Language,
) -> Vec<Finding> {
    let (name, lag, mut findings) = (&group.name, language.messages(group.lag), Vec::new());
    if group.disabled {
        findings.push(finding(
            Severity::Warning,
            "disabled",
            say!(
                language,
                "Group {name} has been disabled with mqadmin, so its pulls are refused.",
                "消费组 {name} 已被 mqadmin 禁用，拉取会被拒绝。"
            ),
        ));
    }
    if let Some((first, second)) = conflict {
        let wants = |name: &str| {
            let subscriptions = group
                .members
                .iter()
                .filter(|member| member.name == name)
                .flat_map(|member| &member.subscriptions);
            let topics =
                subscriptions.filter(|(stream, _)| !stream.starts_with(plaitmq_engine::RETRY_PREFIX));
            topics.map(|(stream, filter)| format!("{stream}: {filter}")).collect::<Vec<_>>().join(", ")
        };
        let (first_wants, second_wants) = (wants(first), wants(second));
        let text = say!(
            language,
            "Members of group {name} have different subscriptions: {first} ({first_wants}) and {second} ({second_wants}). Each skips what only the other wants; give them the same, or separate groups.",
            "消费组 {name} 的成员订阅不一致：{first}（{first_wants}）与 {second}（{second_wants}）。各自会跳过只有对方需要的消息；请统一订阅或拆分消费组。"
        );
        findings.push(finding(Severity::Warning, "different-subscriptions", text));
    }
    for stream in &group.streams {
        let (topic, place) = (
            &stream.stream,
            Place { name: stream.stream.clone(), kind: Some(Kind::Stream), host: Some(group.host.clone()) },
        );
        let mut found: Vec<_> = stream
            .partitions
            .iter()
            .filter_map(|partition| partition_finding(group, topic, partition, now_ms, language))
            .collect();
        let skipped = stream.partitions.iter().map(|partition| partition.skipped).sum();
        if skipped > 0 {
            let skipped = language.messages(skipped);
            let text = say!(
                language,
                "Members of group {name} have skipped {skipped} of {topic} that another member wanted; resetting its offset reads them again.",
                "消费组 {name} 的成员跳过了 {topic} 中其他成员需要的 {skipped}；重置位点可重新消费。"
            );
            found.push(finding(Severity::Warning, "skipped", text));
        }
        findings.extend(found.into_iter().map(|finding| Finding { place: Some(place.clone()), ..finding }));
    }
    findings.push(match (group.members.len(), group.lag) {
        (_, 0) => finding(
            Severity::Ok,
            "caught-up",
            say!(language, "Group {name} has consumed everything.", "消费组 {name} 已消费全部消息。"),
        ),
        (0, _) => finding(
            Severity::Warning,
            "no-consumer",
            say!(
                language,
                "Group {name} is {lag} behind and has no consumer; start one, or delete the group.",
                "消费组 {name} 落后 {lag}且没有消费者；请启动消费者或删除该组。"
            ),
        ),
        _ => finding(
            Severity::Notice,
            "lag",
            say!(language, "Group {name} is {lag} behind.", "消费组 {name} 落后 {lag}。"),
        ),
    });
    findings.iter_mut().for_each(|finding| finding.group = Some(name.clone()));
    findings.sort_by_key(|finding| finding.severity);
    findings
}

fn partition_finding(
    group: &Group,
    topic: &str,
    at: &GroupPartition,
    now_ms: u64,
    language: Language,
) -> Option<Finding> {
    let (name, partition, offset) = (&group.name, at.partition, at.offset.unwrap_or(0));
    if let (Some(holder), Some(lapses_ms)) = (&at.lock_holder, at.lock_lapses_ms) {
        let left = language.duration(lapses_ms.saturating_sub(now_ms));
        let text = say!(
            language,
            "Partition {partition} of {topic} is locked by {holder} of group {name}, which is gone but may still be working; another member can safely take the lock in {left}.",
            "{topic} 的分区 {partition} 被消费组 {name} 中已断开、但可能仍在处理的 {holder} 锁定；{left}后其他成员可安全接管。"
        );
        return Some(finding(warning_if(at.lag > 0), "lock-of-absent-member", text));
    }
    let waited_ms = now_ms.saturating_sub(
        at.moved_ms.filter(|_| at.pulled_offset > offset && at.lag > 0 && !group.members.is_empty())?,
    );
    let waited = language.duration(waited_ms);
    let (code, text) = match &at.lock_holder {
        Some(holder) => (
            "blocked",
            say!(
                language,
                "Message {partition}:{offset} of {topic} blocks its partition: orderly consumer {holder} of group {name} has not got past it for {waited}; if it always fails, make it a dead letter.",
                "{topic} 的消息 {partition}:{offset} 阻塞了所在分区：消费组 {name} 的顺序消费者 {holder} 已 {waited}未能越过它；若始终失败，请将其转为死信。"
            ),
        ),
        None if waited_ms < STALL_MS => return None,
        None => (
            "stalled",
            say!(
                language,
                "Group {name} has not finished message {partition}:{offset} of {topic} for {waited}, so its offset stands still.",
                "消费组 {name} 已 {waited}未完成 {topic} 的消息 {partition}:{offset}，位点停滞。"
            ),
        ),
    };
    Some(Finding {
        message: Some(format!("{partition}:{offset}")),
        ..finding(warning_if(waited_ms >= STALL_MS), code, text)
    })
}
