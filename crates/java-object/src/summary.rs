//! The tree as one line.

use std::fmt::{Error, Result, Write};

use crate::tree::{REMOTE_INVOCATION, Tree};

const CHARACTERS_MAX: usize = 500;

pub(crate) fn line(tree: &Tree) -> String {
    let mut line = Line { text: String::new(), room: CHARACTERS_MAX };
    if line.tree(tree).is_err() {
        line.text.pop();
        line.text.push('…');
    }
    line.text
}

/// Fails when it is full, which ends the walk.
struct Line {
    text: String,
    room: usize,
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> Result {
        for character in text.chars() {
            self.room = self.room.checked_sub(1).ok_or(Error)?;
            let breaks_line = character.is_control() || matches!(character, '\u{2028}' | '\u{2029}');
            self.text.push(if breaks_line { ' ' } else { character });
        }
        Ok(())
    }
}

impl Line {
    fn tree(&mut self, tree: &Tree) -> Result {
        match tree {
            Tree::Null => write!(self, "null"),
            Tree::Boolean(value) => write!(self, "{value}"),
            Tree::Integer(value) => write!(self, "{value}"),
            Tree::Double(value) => write!(self, "{value:?}"),
            Tree::Text(text) => write!(self, "{text:?}"),
            Tree::Scalar(text) => write!(self, "{text}"),
            Tree::Class(name) => write!(self, "{}.class", simple_name(name)),
            Tree::Bytes { length, .. } => write!(self, "<{length} bytes>"),
            Tree::List(elements) => self.joined("[]", elements, Self::tree),
            Tree::Map(entries) => self.joined("{}", entries, |line, (key, value)| {
                line.tree(key)?;
                write!(line, ": ")?;
                line.tree(value)
            }),
            Tree::Instance { class, fields, data } => self.instance(class, fields, data),
            Tree::Reference(class) => write!(self, "<reference to {}>", simple_name(class)),
            Tree::Truncated => write!(self, "…"),
        }
    }

    fn instance(&mut self, class: &str, fields: &[(String, Tree)], data: &[Tree]) -> Result {
        let field = |name| fields.iter().find(|(own, _)| own == name).map(|(_, tree)| tree);
        if class == REMOTE_INVOCATION
            && let Some(Tree::Text(method)) = field("methodName")
        {
            return self.invocation(method, elements(field("parameterTypes")), elements(field("arguments")));
        }
        write!(self, "{}", simple_name(class))?;
        if let (Some(message), Some(_)) = (field("detailMessage"), field("stackTrace")) {
            return self.throwable(message, field("cause"));
        }
        let named = fields.iter().map(|(name, tree)| (Some(name), tree));
        self.joined("{}", named.chain(data.iter().map(|tree| (None, tree))), |line, (name, tree)| {
            if let Some(name) = name {
                write!(line, "{name}=")?;
            }
            line.tree(tree)
        })
    }

    fn invocation(&mut self, method: &str, types: &[Tree], arguments: &[Tree]) -> Result {
        write!(self, "{method}")?;
        self.joined("()", arguments.iter().enumerate(), |line, (position, argument)| {
            if let Some(Tree::Class(name)) = types.get(position) {
                write!(line, "{} ", simple_name(name))?;
            }
            line.tree(argument)
        })
    }

    fn throwable(&mut self, message: &Tree, cause: Option<&Tree>) -> Result {
        if let Tree::Text(message) = message {
            write!(self, ": {message}")?;
        }
        match cause {
            None | Some(Tree::Null) => Ok(()),
            Some(cause) => write!(self, ", caused by ").and_then(|()| self.tree(cause)),
        }
    }

    fn joined<T>(
        &mut self,
        brackets: &str,
        items: impl IntoIterator<Item = T>,
        write_item: impl Fn(&mut Self, T) -> Result,
    ) -> Result {
        let (open, close) = brackets.split_at(1);
        self.write_str(open)?;
        for (position, item) in items.into_iter().enumerate() {
            self.write_str(if position == 0 { "" } else { ", " })?;
            write_item(self, item)?;
        }
        self.write_str(close)
    }
}

fn elements(list: Option<&Tree>) -> &[Tree] {
    if let Some(Tree::List(elements)) = list { elements } else { &[] }
}

/// An anonymous class keeps the name of the class around it.
fn simple_name(class: &str) -> &str {
    let name = class.rsplit_once('.').map_or(class, |(_, name)| name);
    let inner = name.rsplit_once('$').map(|(_, inner)| inner);
    inner.filter(|inner| inner.starts_with(char::is_alphabetic)).unwrap_or(name)
}
