//! The tree as JSON.

use serde_json::{Map, Number, Value, json};

use crate::tree::Tree;

pub(crate) fn value(tree: &Tree) -> Value {
    match tree {
        Tree::Null => Value::Null,
        Tree::Boolean(value) => json!(value),
        Tree::Integer(value) => json!(value),
        Tree::Double(value) => {
            Number::from_f64(*value).map_or_else(|| json!(value.to_string()), Value::Number)
        }
        Tree::Text(text) | Tree::Scalar(text) | Tree::Class(text) => json!(text),
        Tree::Bytes { start, length } if start.len() < *length => {
            json!({"@bytes": hex(start), "@truncated": true})
        }
        Tree::Bytes { start, .. } => json!({"@bytes": hex(start)}),
        Tree::List(elements) => elements.iter().map(value).collect(),
        Tree::Map(entries) => keyed(entries).unwrap_or_else(|| entries.iter().map(entry).collect()),
        Tree::Instance { class, fields, data } => instance(class, fields, data),
        Tree::Reference(class) => json!({"@reference": class}),
        Tree::Truncated => json!({"@truncated": true}),
    }
}

/// A map is a JSON object if its keys are distinct as text.
fn keyed(entries: &[(Tree, Tree)]) -> Option<Value> {
    let mut trees = std::collections::BTreeMap::new();
    for (key, tree) in entries {
        let key = match key {
            Tree::Text(text) | Tree::Scalar(text) => text.clone(),
            Tree::Integer(number) => number.to_string(),
            Tree::Truncated => "…".into(),
            _ => return None,
        };
        if trees.insert(key, tree).is_some() {
            return None;
        }
    }
    Some(trees.into_iter().map(|(key, tree)| (key, value(tree))).collect())
}

fn entry((key, tree): &(Tree, Tree)) -> Value {
    Value::from_iter([("key", value(key)), ("value", value(tree))])
}

fn instance(class: &str, fields: &[(String, Tree)], data: &[Tree]) -> Value {
    let mut object = Map::from_iter([("@class".into(), json!(class))]);
    for (position, (name, tree)) in fields.iter().enumerate().rev() {
        // A subclass may hide a field of its superclass.
        let key = if object.contains_key(name) { format!("{name}#{position}") } else { name.clone() };
        object.insert(key, value(tree));
    }
    if !data.is_empty() {
        object.insert("@data".into(), data.iter().map(value).collect());
    }
    object.into()
}

fn hex(bytes: &[u8]) -> String {
    let nibbles = bytes.iter().flat_map(|byte| [byte >> 4, byte & 0xf]);
    nibbles.filter_map(|nibble| char::from_digit(nibble.into(), 16)).collect()
}
