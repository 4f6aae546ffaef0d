//! The diagnosis of a queue as a whole.

use plaitmq_engine::{
    Condition, ConsumerInfo, Counts, Engine, MessageId, Overflow, QueueSettings, Site, SiteKind, Uncommitted,
};
use plaitmq_store::Space;

use super::message::paused_by;
use super::{Language, finding, say, warning_if};
use crate::model::{Finding, Severity};

/// Holding a message for longer needs attention.
const LONG_HOLD_MS: u64 = 60_000;

pub(crate) struct QueueFacts {
    site: Site,
    now_ms: u64,
    counts: Counts,
    uncommitted: Uncommitted,
    dead_letters: u64,
    settings: QueueSettings,
    consumers: Vec<ConsumerInfo>,
    longest_held: Option<(MessageId, String, u64)>,
    holds_mixed_priorities: bool,
}

impl QueueFacts {
    pub fn gather(engine: &Engine, site: &Site, uncommitted: Uncommitted) -> Self {
        let id = engine.site_queue(site);
        Self {
            site: site.clone(),
            now_ms: engine.now().wall_ms,
            counts: engine.counts(site),
            uncommitted,
            dead_letters: engine
                .graves(site)
                .iter()
                .filter(|(_, is_parked)| !is_parked)
                .map(|(grave, _)| grave.count)
                .sum(),
            settings: id.map(|id| engine.queue_settings(id).clone()).unwrap_or_default(),
            consumers: id.map(|id| engine.consumers_of(id)).unwrap_or_default(),
            longest_held: id.and_then(|id| engine.longest_held(id)),
            holds_mixed_priorities: id.is_some_and(|id| engine.holds_mixed_priorities(id)),
        }
    }
}

pub(crate) fn queue_findings(facts: &QueueFacts, language: Language) -> Vec<Finding> {
    let (counts, pauses, mut findings) = (&facts.counts, &facts.settings.pauses, Vec::new());
    for (pause, code) in [
        (&pauses.consumption, "consumption-paused"),
        (&pauses.production, "production-paused"),
        (&pauses.insertion, "insertion-paused"),
    ] {
        let Some(by) = pause.as_ref().map(|pause| paused_by(pause, facts.now_ms, language)) else { continue };
        let text = match code {
            "consumption-paused" => say!(
                language,
                "Consumption was paused {by}, so nothing is delivered until it is resumed.",
                "消费已暂停（{by}），恢复前不会投递任何消息。"
            ),
            "production-paused" => say!(
                language,
                "Production was paused {by}, so sends are refused until it is resumed.",
                "生产已暂停（{by}），恢复前发送会被拒绝。"
            ),
            _ => say!(
                language,
                "Insertion was paused {by}, so sends are refused and nothing new becomes visible until it is resumed.",
                "入队已暂停（{by}），恢复前发送会被拒绝，也不会有新消息可见。"
            ),
        };
        findings.push(finding(Severity::Warning, code, text));
    }
    findings.extend(waiting(facts, language).filter(|_| pauses.consumption.is_none()));
    findings.extend(holding(facts, language));
    findings.extend(defeated_priority(facts, language));
    let is_full = facts.settings.overflow != Overflow::DropLeastUrgent
        && facts.settings.length_max.is_some_and(|max| counts.waiting() >= max);
    if is_full {
        findings.push(finding(
            Severity::Warning,
            "full",
            say!(
                language,
                "It is at its length limit, so sends are refused until messages are consumed.",
                "已达到长度上限，消费之前发送会被拒绝。"
            ),
        ));
    }
    let Uncommitted { sent, prepared, received } = facts.uncommitted;
    let mut count = |severity, code, count, text: &dyn Fn(String) -> String| {
        findings.extend((count > 0).then(|| finding(severity, code, text(language.messages(count)))))
    };
    count(Severity::Warning, "parked", counts.parked, &|messages| {
        say!(
            language,
            "It has {messages} parked, with no dead-letter target that would take them; retry, move or delete them.",
            "有 {messages}被搁置，没有可用的死信目标；可重试、移动或删除。"
        )
    });
    count(Severity::Warning, "dead-letters", facts.dead_letters, &|messages| {
        say!(
            language,
            "It holds {messages} that failed elsewhere; the dead-letter inbox says why, and retries them.",
            "存有 {messages}死信；可在死信收件箱查看原因并重试。"
        )
    });
    count(Severity::Notice, "ordered", counts.blocked, &|messages| {
        say!(
            language,
            "It has {messages} behind earlier ones of the same unit of order or group.",
            "有 {messages}排在同一顺序单元或消息组的更早消息之后。"
        )
    });
    count(Severity::Notice, "delayed", counts.delayed, &|messages| {
        say!(
            language,
            "It has {messages} delayed until a delivery time or after a failure.",
            "有 {messages}因投递时间未到或失败重投而延迟。"
        )
    });
    count(Severity::Notice, "transaction", sent + prepared + received, &|messages| {
        say!(
            language,
            "It has {messages} in transactions that have not ended.",
            "有 {messages}处于未结束的事务中。"
        )
    });
    findings
}

fn waiting(facts: &QueueFacts, language: Language) -> Option<Finding> {
    // Dead letters and an absent subscriber's backlog are expected to wait.
    let count = facts.counts.ready.saturating_sub(facts.dead_letters);
    let messages = (count > 0 && facts.site.kind == SiteKind::Queue).then(|| language.messages(count))?;
    let at_work: Vec<_> =
        facts.consumers.iter().filter(|consumer| consumer.condition != Condition::StandingBy).collect();
    let with_room: Vec<_> =
        at_work.iter().filter(|consumer| consumer.condition == Condition::Ready).collect();
    let is_stalled =
        facts.longest_held.as_ref().is_some_and(|(.., since_ms)| since_ms + LONG_HOLD_MS < facts.now_ms);
    Some(match () {
        () if at_work.is_empty() => {
            let text = say!(
                language,
                "It has {messages} waiting and no consumer; start one.",
                "有 {messages}在等待，但没有消费者；请启动消费者。"
            );
            finding(warning_if(facts.settings.topic.is_none()), "no-consumer", text)
        }
        () if with_room.is_empty()
            && at_work.iter().all(|consumer| consumer.condition == Condition::NotReading) =>
        {
            let text = say!(
                language,
                "It has {messages} waiting, and its consumers' connections take no more just now.",
                "有 {messages}在等待，消费者的连接暂未继续读取。"
            );
            finding(warning_if(is_stalled), "not-reading", text)
        }
        () if with_room.is_empty() => {
            let text = say!(
                language,
                "It has {messages} waiting, and all consumers are at their prefetch; they must acknowledge, or more must be started.",
                "有 {messages}在等待，所有消费者都已达到预取上限；需要确认消息或增加消费者。"
            );
            finding(warning_if(is_stalled), "at-prefetch", text)
        }
        () if with_room.iter().all(|consumer| consumer.selector.is_some()) => {
            let selectors: std::collections::BTreeSet<_> = with_room
                .iter()
                .filter_map(|consumer| consumer.selector.as_deref())
                .map(|selector| selector.text())
                .collect();
            let selectors = Vec::from_iter(selectors.into_iter().take(3)).join("; ");
            let text = say!(
                language,
                "It has {messages} waiting, matched by no selector of a consumer with room ({selectors}).",
                "有 {messages}在等待，与有空位的消费者的选择器（{selectors}）均不匹配。"
            );
            finding(warning_if(with_room.len() == at_work.len()), "no-selector-matches", text)
        }
        () => finding(
            Severity::Ok,
            "flowing",
            say!(
                language,
                "It has {messages} waiting, and is delivering them.",
                "有 {messages}在等待，正在投递。"
            ),
        ),
    })
}

fn holding(facts: &QueueFacts, language: Language) -> Option<Finding> {
    let (id, holder, since_ms) = facts.longest_held.as_ref()?;
    let (held_ms, messages) = (
        facts.now_ms.saturating_sub(*since_ms),
        language.messages(facts.counts.held - facts.uncommitted.prepared.min(facts.counts.held)),
    );
    let duration = language.duration(held_ms);
    let text = say!(
        language,
        "Consumers hold {messages} unacknowledged; message {id} has been held longest, for {duration}, by {holder}.",
        "消费者持有 {messages}未确认；消息 {id} 被 {holder} 持有最久，已达 {duration}。"
    );
    let is_long = held_ms >= LONG_HOLD_MS;
    Some(Finding {
        message: Some(id.to_string()),
        ..finding(warning_if(is_long), if is_long { "long-hold" } else { "held" }, text)
    })
}

/// Every queue of JMS has priorities, so there it takes messages that use them.
fn defeated_priority(facts: &QueueFacts, language: Language) -> Option<Finding> {
    let is_asked_for = facts.settings.declaration.is_some()
        && facts.settings.topic.is_none()
        && facts.settings.priority_max.is_some_and(|max| max > 0);
    let is_greedy = |consumer: &&ConsumerInfo| {
        consumer.prefetch.is_none() && is_asked_for || consumer.held > 1 && facts.holds_mixed_priorities
    };
    let name = &facts.consumers.iter().find(is_greedy)?.name;
    let text = say!(
        language,
        "The prefetch of consumer {name} defeats priority: messages go out to it as they come, so an urgent one cannot overtake them; give it a small prefetch.",
        "消费者 {name} 的预取使优先级失效：消息一到就被发出，紧急消息无法插队；请调小预取值。"
    );
    Some(finding(Severity::Notice, "prefetch-defeats-priority", text))
}

pub(crate) fn disk_finding(space: Space, language: Language) -> Option<Finding> {
    let effect = match space {
        Space::Ample => return None,
        Space::Low => say!(language, "producers are slowed", "生产者被减速"),
        Space::Scarce => {
            say!(language, "producers of the largest destinations are refused", "最大目的地的生产者被拒绝")
        }
        Space::Full => say!(language, "all producers are refused", "所有生产者均被拒绝"),
    };
    let text = say!(
        language,
        "The disk is nearly full, so {effect}; sending resumes by itself once messages are consumed or purged, or space is freed.",
        "磁盘将满，{effect}；消费或清空消息、或释放空间后，发送会自动恢复。"
    );
    Some(finding(Severity::Warning, "low-disk", text))
}
