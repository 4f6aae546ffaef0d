//! From the flags and `x-` arguments of a declaration to the engine's settings.

use amq_protocol::protocol::{exchange, queue};
use amq_protocol::types::{AMQPValue, FieldTable};
use plaitmq_engine::{ClientId, ExchangeKind, ExchangeSettings, QueueSettings};

use crate::exception::{Code, Exception, Result, not_implemented};

const EXCHANGE_KINDS: [(&str, ExchangeKind); 3] =
    [("direct", ExchangeKind::Direct), ("fanout", ExchangeKind::Fanout), ("topic", ExchangeKind::Topic)];

/// These change what happens to messages, so they must not be ignored as unknown ones are.
const UNSUPPORTED_QUEUE_ARGUMENTS: [&str; 9] = [
    "x-expires",
    "x-message-ttl",
    "x-dead-letter-exchange",
    "x-dead-letter-routing-key",
    "x-max-length",
    "x-max-length-bytes",
    "x-overflow",
    "x-single-active-consumer",
    "x-delivery-limit",
];

pub(crate) fn exchange_settings(declare: &exchange::Declare) -> Result<ExchangeSettings> {
    refuse(&declare.arguments, &["alternate-exchange"])?;
    let kind =
        match (declare.kind.as_str(), EXCHANGE_KINDS.iter().find(|(name, _)| *name == declare.kind.as_str()))
        {
            (_, Some((_, kind))) => *kind,
            ("headers", _) => return Err(not_implemented("headers exchanges")),
            (name, _) => {
                return Err(Code::PreconditionFailed.because(format!("unknown exchange type '{name}'")));
            }
        };
    Ok(ExchangeSettings {
        kind,
        is_durable: declare.durable,
        is_auto_delete: declare.auto_delete,
        is_internal: declare.internal,
    })
}

pub(crate) fn queue_settings(
    place: &str,
    declare: &queue::Declare,
    client: ClientId,
) -> Result<QueueSettings> {
    refuse(&declare.arguments, &UNSUPPORTED_QUEUE_ARGUMENTS)?;
    let arguments = declare.arguments.inner();
    let invalid = |name: &str, why: &str| {
        Code::PreconditionFailed.because(format!("invalid arg '{name}' for {place}: {why}"))
    };
    let priority_max = arguments.get("x-max-priority").map(|value| {
        integer(value)
            .and_then(|number| number.try_into().ok())
            .ok_or_else(|| invalid("x-max-priority", "not an integer from 0 to 255"))
    });
    let is_quorum =
        match arguments.get("x-queue-type").map(|value| value.as_long_string().map(|text| text.as_bytes())) {
            None | Some(Some(b"classic")) => false,
            Some(Some(b"quorum")) => true,
            Some(_) => return Err(invalid("x-queue-type", "neither classic nor quorum")),
        };
    let unfit = [
        (!declare.durable, "non-durable"),
        (declare.auto_delete, "auto-delete"),
        (declare.exclusive, "exclusive-owner"),
    ];
    if let Some((_, property)) = unfit.iter().find(|(is_set, _)| is_quorum && *is_set) {
        return Err(Code::PreconditionFailed.because(format!("invalid property '{property}' for {place}")));
    }
    Ok(QueueSettings {
        is_durable: declare.durable,
        is_auto_delete: declare.auto_delete,
        persists_all: is_quorum,
        priority_max: priority_max.transpose()?,
        owner: declare.exclusive.then_some(client),
        ..QueueSettings::default()
    })
}

pub(crate) fn check_consumer(arguments: &FieldTable) -> Result<()> {
    refuse(arguments, &["x-priority"])
}

pub(crate) fn check_same_exchange(
    place: &str,
    received: &ExchangeSettings,
    current: &ExchangeSettings,
) -> Result<()> {
    let terms = |settings: &ExchangeSettings| {
        let kind =
            EXCHANGE_KINDS.iter().find(|(_, kind)| *kind == settings.kind).map(|(name, _)| name.to_string());
        [
            ("type", kind),
            ("durable", Some(settings.is_durable.to_string())),
            ("internal", Some(settings.is_internal.to_string())),
            ("auto_delete", Some(settings.is_auto_delete.to_string())),
        ]
    };
    check_same(place, terms(received), terms(current))
}

pub(crate) fn check_same_queue(place: &str, received: &QueueSettings, current: &QueueSettings) -> Result<()> {
    let terms = |settings: &QueueSettings| {
        [
            ("durable", Some(settings.is_durable.to_string())),
            ("auto_delete", Some(settings.is_auto_delete.to_string())),
            ("x-queue-type", Some(if settings.persists_all { "quorum" } else { "classic" }.into())),
            ("x-max-priority", settings.priority_max.map(|max| max.to_string())),
        ]
    };
    if current.is_implicit { Ok(()) } else { check_same(place, terms(received), terms(current)) }
}

type Term = (&'static str, Option<String>);

fn check_same<const N: usize>(place: &str, received: [Term; N], current: [Term; N]) -> Result<()> {
    match received.into_iter().zip(current).find(|(received, current)| received != current) {
        Some(((name, received), (_, current))) => Err(inequivalent(place, name, received, current)),
        None => Ok(()),
    }
}

fn inequivalent(place: &str, name: &str, received: Option<String>, current: Option<String>) -> Exception {
    let [received, current] =
        [received, current].map(|value| value.map_or("none".into(), |value| format!("'{value}'")));
    Code::PreconditionFailed.because(format!(
        "inequivalent arg '{name}' for {place}: received {received} but current is {current}"
    ))
}

fn refuse(arguments: &FieldTable, unsupported: &[&str]) -> Result<()> {
    match unsupported.iter().find(|name| arguments.contains_key(name)) {
        Some(name) => Err(not_implemented(&format!("the argument {name}"))),
        None => Ok(()),
    }
}

fn integer(value: &AMQPValue) -> Option<i64> {
    Some(match *value {
        AMQPValue::ShortShortInt(number) => number.into(),
        AMQPValue::ShortShortUInt(number) => number.into(),
        AMQPValue::ShortInt(number) => number.into(),
        AMQPValue::ShortUInt(number) => number.into(),
        AMQPValue::LongInt(number) => number.into(),
        AMQPValue::LongUInt(number) => number.into(),
        AMQPValue::LongLongInt(number) => number,
        _ => return None,
    })
}
