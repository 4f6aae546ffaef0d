//! Unfolds the graph into a tree. A shared object is shown, and charged for, each time it occurs.

use simd_cesu8::mutf8;

use crate::graph::{Graph, Instance, Node, Primitive, Value, signed};
use crate::tree::{REMOTE_INVOCATION, Tree};
use crate::{Object, scalar};

/// Keeps the JSON within the 128 levels that common parsers accept.
const DEPTH_MAX: usize = 40;
const NODES_MAX: usize = 50_000;
const BYTES_MAX: usize = 1024 * 1024;
/// The limits for one collection or string, so that a large one leaves room for what follows it.
const ELEMENTS_MAX: usize = 2000;
const STRING_BYTES_MAX: usize = 64 * 1024;

/// The `tag` of `java.util.CollSer` for `Map.of`.
const IMMUTABLE_MAP: i64 = 3;

pub(crate) fn expand(graph: &Graph<'_>) -> Object {
    let mut expander = Expander { graph, path: Vec::new(), nodes: 0, bytes: 0, truncated: graph.truncated };
    let tree = match graph.roots[..] {
        [root] => expander.value(root),
        _ => Tree::List(expander.values(graph.roots.iter().copied())),
    };
    Object { tree, truncated: expander.truncated }
}

struct Expander<'a> {
    graph: &'a Graph<'a>,
    /// The nodes that enclose the present one.
    path: Vec<usize>,
    nodes: usize,
    bytes: usize,
    truncated: bool,
}

impl<'a> Expander<'a> {
    fn value(&mut self, value: Value<'a>) -> Tree {
        self.nodes += 1;
        match value {
            Value::Null => Tree::Null,
            Value::Primitive(primitive, bytes) => primitive_tree(primitive, bytes),
            Value::Block(bytes) => self.bytes(bytes),
            Value::Node(index) if self.path.contains(&index) => {
                Tree::Reference(match &self.graph.nodes[index] {
                    Node::Instance(instance) => self.text(instance.class),
                    _ => "array".into(),
                })
            }
            Value::Node(index) if self.path.len() < DEPTH_MAX => {
                self.path.push(index);
                let tree = self.node(&self.graph.nodes[index]);
                self.path.pop();
                tree
            }
            Value::Node(_) | Value::Truncated => self.cut(),
        }
    }

    fn node(&mut self, node: &'a Node<'a>) -> Tree {
        match node {
            Node::Unfinished => self.cut(),
            Node::Text(text) => Tree::Text(self.text(text)),
            Node::Class(class) => Tree::Class(source_name(&self.text(class.name))),
            Node::Enum(name) => match self.value(*name) {
                Tree::Text(name) => Tree::Scalar(name),
                other => other,
            },
            Node::Primitives(Primitive::Byte, bytes) => self.bytes(bytes),
            Node::Primitives(primitive, bytes) => Tree::List(
                self.values(bytes.chunks(primitive.width()).map(|bytes| Value::Primitive(*primitive, bytes))),
            ),
            Node::Array(elements) => Tree::List(self.values(elements.iter().copied())),
            Node::Instance(instance) => {
                self.jdk_instance(instance).unwrap_or_else(|| self.instance(instance))
            }
        }
    }

    fn instance(&mut self, instance: &'a Instance<'a>) -> Tree {
        let class = self.text(instance.class);
        let mut written: Vec<_> = instance.fields.iter().take(ELEMENTS_MAX + 1).collect();
        if class == REMOTE_INVOCATION {
            // The method's name and types come before the arguments can spend the budget.
            written.reverse();
        }
        let mut fields = Vec::new();
        for &(name, value) in written {
            if self.is_full(fields.len()) {
                fields.push(("…".into(), self.cut()));
                break;
            }
            // A `Throwable` without a cause names itself.
            let is_self = matches!(value, Value::Node(index) if self.path.last() == Some(&index));
            let value = if is_self && name == b"cause" { Value::Null } else { value };
            fields.push((self.text(name), self.value(value)));
        }
        Tree::Instance { class, fields, data: self.values(instance.data.iter().copied()) }
    }

    /// The JDK's value types and collections, as what they stand for.
    fn jdk_instance(&mut self, instance: &'a Instance<'a>) -> Option<Tree> {
        let class =
            str::from_utf8(instance.class.strip_prefix(b"java.").filter(|name| name.len() < 64)?).ok()?;
        // A collection writes its sizes in one leading block.
        let objects = match &instance.data[..] {
            [Value::Block(_), objects @ ..] | objects => objects,
        };
        let wrapper =
            |prefix| class.strip_prefix("util.Collections$").is_some_and(|name| name.starts_with(prefix));
        Some(match class {
            "lang.Boolean" | "lang.Byte" | "lang.Character" | "lang.Short" | "lang.Integer" | "lang.Long"
            | "lang.Float" | "lang.Double" => self.value(instance.field("value")?),
            "util.CollSer" if instance.integer("tag")? & 0xff == IMMUTABLE_MAP => self.map(objects),
            "util.HashMap"
            | "util.LinkedHashMap"
            | "util.TreeMap"
            | "util.Hashtable"
            | "util.Properties"
            | "util.EnumMap"
            | "util.Collections$EmptyMap" => self.map(objects),
            "util.concurrent.ConcurrentHashMap" => match objects {
                [entries @ .., Value::Null, Value::Null] | entries => self.map(entries),
            },
            "util.Collections$SingletonMap" => self.map(&[instance.field("k")?, instance.field("v")?]),
            "util.CollSer"
            | "util.ArrayList"
            | "util.LinkedList"
            | "util.ArrayDeque"
            | "util.HashSet"
            | "util.LinkedHashSet"
            | "util.concurrent.CopyOnWriteArrayList" => self.list(objects),
            // The comparator and the size come first.
            "util.TreeSet" => self.list(instance.data.get(2..)?),
            "util.Vector" | "util.Stack" => {
                let Node::Array(slots) = self.graph.node(instance.field("elementData")?)? else {
                    return None;
                };
                self.list(slots.get(..instance.integer("elementCount")?.try_into().ok()?)?)
            }
            "util.Arrays$ArrayList" => self.value(instance.field("a")?),
            "lang.StackTraceElement" => self.stack_frame(instance)?,
            _ if wrapper("Empty") => self.list(&[]),
            _ if wrapper("Singleton") => self.list(&[instance.field("element")?]),
            _ if wrapper("Unmodifiable") || wrapper("Synchronized") => {
                self.value(instance.field("c").or(instance.field("m"))?)
            }
            _ => {
                let text = scalar::text(self.graph, class, instance)?;
                self.bytes += text.len();
                Tree::Scalar(text)
            }
        })
    }

    fn stack_frame(&mut self, frame: &Instance<'a>) -> Option<Tree> {
        let line = frame.integer("lineNumber").filter(|line| *line > 0);
        let mut text = |name| match self.graph.node(frame.field(name)?)? {
            Node::Text(text) => Some(self.text(text)),
            _ => None,
        };
        let (class, method) = (text("declaringClass")?, text("methodName")?);
        let file = text("fileName").unwrap_or_else(|| "Unknown Source".into());
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        Some(Tree::Scalar(format!("{class}.{method}({file}{line})")))
    }

    fn list(&mut self, elements: &[Value<'a>]) -> Tree {
        Tree::List(self.values(elements.iter().copied()))
    }

    fn map(&mut self, keys_and_values: &[Value<'a>]) -> Tree {
        let mut trees = self.values(keys_and_values.iter().copied()).into_iter();
        let entry = || Some((trees.next()?, trees.next().unwrap_or(Tree::Truncated)));
        Tree::Map(std::iter::from_fn(entry).collect())
    }

    fn values(&mut self, values: impl Iterator<Item = Value<'a>>) -> Vec<Tree> {
        let mut trees = Vec::new();
        for value in values {
            if self.is_full(trees.len()) {
                trees.push(self.cut());
                break;
            }
            trees.push(self.value(value));
        }
        trees
    }

    fn text(&mut self, encoded: &[u8]) -> String {
        let start = self.afford(encoded);
        let text = mutf8::decode_lossy(start).into_owned();
        if start.len() < encoded.len() { text.trim_end_matches('\u{fffd}').to_owned() + "…" } else { text }
    }

    fn bytes(&mut self, bytes: &[u8]) -> Tree {
        Tree::Bytes { start: self.afford(bytes).to_vec(), length: bytes.len() }
    }

    fn afford<'b>(&mut self, bytes: &'b [u8]) -> &'b [u8] {
        let length = bytes.len().min(STRING_BYTES_MAX).min(BYTES_MAX.saturating_sub(self.bytes));
        self.bytes += length;
        self.truncated |= length < bytes.len();
        &bytes[..length]
    }

    fn is_full(&self, elements: usize) -> bool {
        elements >= ELEMENTS_MAX || self.nodes >= NODES_MAX || self.bytes >= BYTES_MAX
    }

    fn cut(&mut self) -> Tree {
        self.truncated = true;
        Tree::Truncated
    }
}

fn primitive_tree(primitive: Primitive, bytes: &[u8]) -> Tree {
    let bits = signed(bytes);
    match primitive {
        Primitive::Boolean => Tree::Boolean(bits != 0),
        Primitive::Char => Tree::Text(String::from_utf16_lossy(&[bits as u16])),
        Primitive::Byte | Primitive::Short | Primitive::Int | Primitive::Long => Tree::Integer(bits),
        // Through its decimal form, so that 0.1f is not shown as 0.10000000149.
        Primitive::Float => Tree::Double(f32::from_bits(bits as u32).to_string().parse().unwrap_or(f64::NAN)),
        Primitive::Double => Tree::Double(f64::from_bits(bits as u64)),
    }
}

/// `[[I` becomes `int[][]`, and `[Ljava.lang.String;` becomes `java.lang.String[]`.
fn source_name(name: &str) -> String {
    let element = name.trim_start_matches('[');
    let dimensions = name.len() - element.len();
    let element = match element.as_bytes() {
        _ if dimensions == 0 => element,
        [code] => Primitive::from_code(*code).map_or(element, |primitive| primitive.name()),
        _ => element.strip_prefix('L').unwrap_or(element).trim_end_matches(';'),
    };
    element.to_owned() + &"[]".repeat(dimensions)
}
