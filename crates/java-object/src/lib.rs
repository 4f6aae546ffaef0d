//! Decodes Java serialisation streams for display, without a JVM.
//!
//! `stream` reads the bytes into a graph that borrows from them, `expand` unfolds the graph into a
//! tree, and `summary` and `json` print the tree. Reading and unfolding each have budgets, and what
//! lies past one is marked as truncated.

mod expand;
mod graph;
mod json;
mod scalar;
mod stream;
mod summary;
mod time;
mod tree;

pub const CONTENT_TYPE: &str = "application/x-java-serialized-object";

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("not a Java serialisation stream")]
    NotAStream,
    #[error("the stream ends early")]
    EndsEarly,
    #[error("{cause} before byte {offset}")]
    Unreadable { cause: &'static str, offset: usize },
}

/// What a stream holds. Several values in one stream read as a list.
#[derive(Clone, Debug)]
pub struct Object {
    tree: tree::Tree,
    truncated: bool,
}

pub fn decode(bytes: &[u8]) -> Result<Object, Error> {
    stream::read(bytes).map(|graph| expand::expand(&graph))
}

impl Object {
    /// One line of at most 500 characters.
    pub fn summary(&self) -> String {
        summary::line(&self.tree)
    }

    /// An instance is its fields, with `@class`, and `@data` for what it wrote itself. Other markers
    /// are `@bytes` (in hexadecimal), `@reference` (to an enclosing object) and `@truncated`.
    pub fn to_json(&self) -> serde_json::Value {
        json::value(&self.tree)
    }

    /// Whether a budget left something out.
    pub fn is_truncated(&self) -> bool {
        self.truncated
    }
}
