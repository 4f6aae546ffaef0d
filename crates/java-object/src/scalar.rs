//! The JDK's value types that read best as text.

use crate::graph::{Graph, Instance, Node, Primitive, Value, signed};
use crate::time;

/// Conversion to decimal is quadratic, so a longer number is shown as its fields.
const MAGNITUDE_BYTES_MAX: usize = 256;
/// Beyond this many places a decimal is shown with an exponent.
const PLAIN_SCALE_MAX: i64 = 64;

/// `class` is the name without `java.`.
pub(crate) fn text(graph: &Graph<'_>, class: &str, instance: &Instance<'_>) -> Option<String> {
    match (class, &instance.data[..]) {
        ("math.BigInteger", _) => big_integer(graph, instance),
        ("math.BigDecimal", _) => big_decimal(graph, instance),
        ("util.UUID", _) => {
            let hex = format!(
                "{:016x}{:016x}",
                instance.integer("mostSigBits")?,
                instance.integer("leastSigBits")?
            );
            Some([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
        }
        ("util.Date" | "sql.Date" | "sql.Time" | "sql.Timestamp", [Value::Block(bytes)])
            if bytes.len() == 8 =>
        {
            let millis = signed(bytes);
            let nanos = instance.integer("nanos").unwrap_or(millis.rem_euclid(1000) * 1_000_000);
            Some(time::instant(millis.div_euclid(1000), nanos))
        }
        ("time.Ser", [Value::Block(bytes)]) => time::external(bytes),
        _ => None,
    }
}

fn big_integer(graph: &Graph<'_>, instance: &Instance<'_>) -> Option<String> {
    let Node::Primitives(Primitive::Byte, magnitude) = graph.node(instance.field("magnitude")?)? else {
        return None;
    };
    let is_negative = instance.integer("signum")? < 0;
    if magnitude.len() > MAGNITUDE_BYTES_MAX {
        return None;
    }
    let mut digits_lowest_first = vec![0];
    for byte in *magnitude {
        let mut carry = u32::from(*byte);
        for digit in &mut digits_lowest_first {
            carry += *digit * 256;
            (*digit, carry) = (carry % 10, carry / 10);
        }
        while carry > 0 {
            digits_lowest_first.push(carry % 10);
            carry /= 10;
        }
    }
    let digits = digits_lowest_first.iter().rev().filter_map(|digit| char::from_digit(*digit, 10));
    Some(is_negative.then_some('-').into_iter().chain(digits).collect())
}

fn big_decimal(graph: &Graph<'_>, instance: &Instance<'_>) -> Option<String> {
    let Node::Instance(unscaled) = graph.node(instance.field("intVal")?)? else { return None };
    let scale = instance.integer("scale")?;
    let unscaled = big_integer(graph, unscaled)?;
    Some(match scale {
        0 => unscaled,
        1..=PLAIN_SCALE_MAX => {
            let (sign, digits) = unscaled.split_at(usize::from(unscaled.starts_with('-')));
            let padded = format!("{digits:0>width$}", width = scale as usize + 1);
            let (whole, fraction) = padded.split_at(padded.len() - scale as usize);
            format!("{sign}{whole}.{fraction}")
        }
        _ => format!("{unscaled}E{:+}", scale.saturating_neg()),
    })
}
