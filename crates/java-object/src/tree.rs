//! What is shown: a bounded tree without sharing.

pub(crate) const REMOTE_INVOCATION: &str = "org.springframework.remoting.support.RemoteInvocation";

#[derive(Clone, Debug)]
pub(crate) enum Tree {
    Null,
    Boolean(bool),
    Integer(i64),
    Double(f64),
    Text(String),
    /// Text that needs no quotes, such as a date, a decimal or an enum constant.
    Scalar(String),
    Class(String),
    /// `start` is shorter than `length` when the bytes were cut.
    Bytes {
        start: Vec<u8>,
        length: usize,
    },
    List(Vec<Tree>),
    Map(Vec<(Tree, Tree)>),
    Instance {
        class: String,
        fields: Vec<(String, Tree)>,
        data: Vec<Tree>,
    },
    /// The enclosing object that a cycle returns to, by its class.
    Reference(String),
    Truncated,
}
