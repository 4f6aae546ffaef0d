//! The grammar of the Java Object Serialization Specification, chapter 6.
//!
//! Nothing is allocated from a declared length. Once a budget is spent, reading stops and each
//! enclosing object keeps what it has.

use std::rc::Rc;

use crate::Error;
use crate::graph::{Class, Graph, Instance, Node, Primitive, Value, signed};

const DEPTH_MAX: usize = 200;
/// A step is a value, a field's description, or one class of one instance.
const STEPS_MAX: usize = 200_000;

const HEADER: &[u8] = &[0xac, 0xed, 0, 5];
const BASE_WIRE_HANDLE: usize = 0x7e_0000;

const TC_NULL: u8 = 0x70;
const TC_REFERENCE: u8 = 0x71;
const TC_CLASSDESC: u8 = 0x72;
const TC_OBJECT: u8 = 0x73;
const TC_STRING: u8 = 0x74;
const TC_ARRAY: u8 = 0x75;
const TC_CLASS: u8 = 0x76;
const TC_BLOCKDATA: u8 = 0x77;
const TC_ENDBLOCKDATA: u8 = 0x78;
const TC_RESET: u8 = 0x79;
const TC_BLOCKDATALONG: u8 = 0x7a;
const TC_EXCEPTION: u8 = 0x7b;
const TC_LONGSTRING: u8 = 0x7c;
const TC_PROXYCLASSDESC: u8 = 0x7d;
const TC_ENUM: u8 = 0x7e;

const SC_WRITE_METHOD: u8 = 1;
const SC_EXTERNALIZABLE: u8 = 4;
const SC_BLOCK_DATA: u8 = 8;

pub(crate) fn read(bytes: &[u8]) -> Result<Graph<'_>, Error> {
    let rest = bytes.strip_prefix(HEADER).ok_or(Error::NotAStream)?;
    let mut reader = Reader {
        rest,
        length: bytes.len(),
        nodes: Vec::new(),
        first_handle: 0,
        depth: 0,
        steps: 0,
        stopped: false,
    };
    let mut roots = Vec::new();
    while !reader.stopped {
        if reader.eat(TC_RESET) {
            reader.first_handle = reader.nodes.len();
            continue;
        }
        // Java reads no further than it is asked to, so padding after an object is no error.
        if !roots.is_empty() && !reader.at_tag() {
            break;
        }
        roots.push(reader.value()?);
    }
    Ok(Graph { nodes: reader.nodes, roots, truncated: reader.stopped })
}

struct Reader<'a> {
    rest: &'a [u8],
    length: usize,
    nodes: Vec<Node<'a>>,
    /// The node that has the lowest handle since the last reset.
    first_handle: usize,
    depth: usize,
    steps: usize,
    stopped: bool,
}

impl<'a> Reader<'a> {
    /// Every recursion passes through here.
    fn value(&mut self) -> Result<Value<'a>, Error> {
        self.stopped |= self.depth == DEPTH_MAX;
        self.depth += 1;
        let value = self.step().and_then(|()| self.tagged());
        self.depth -= 1;
        if self.stopped { value.or(Ok(Value::Truncated)) } else { value }
    }

    fn tagged(&mut self) -> Result<Value<'a>, Error> {
        let index = match self.byte()? {
            TC_NULL => return Ok(Value::Null),
            TC_BLOCKDATA => return self.counted(1).map(Value::Block),
            TC_BLOCKDATALONG => return self.counted(4).map(Value::Block),
            TC_REFERENCE => self.reference()?,
            TC_STRING => self.counted(2).map(|text| self.add(Node::Text(text)))?,
            TC_LONGSTRING => self.counted(8).map(|text| self.add(Node::Text(text)))?,
            TC_CLASS => self.class().map(|class| self.add(Node::Class(class)))?,
            TC_CLASSDESC => self.define(Self::plain_class)?,
            TC_PROXYCLASSDESC => self.define(Self::proxy_class)?,
            TC_ENUM => self.class().and_then(|_| self.define(|reader| reader.value().map(Node::Enum)))?,
            TC_ARRAY => self.class().and_then(|class| self.define(|reader| reader.array(&class)))?,
            TC_OBJECT => self.class().and_then(|class| self.define(|reader| reader.instance(class)))?,
            TC_EXCEPTION => return Err(self.unreadable("the writer gave up with an exception")),
            _ => return Err(self.unreadable("an unexpected type code")),
        };
        Ok(Value::Node(index))
    }

    fn reference(&mut self) -> Result<usize, Error> {
        let handle = self.unsigned(4)?.checked_sub(BASE_WIRE_HANDLE);
        let index = handle.and_then(|handle| handle.checked_add(self.first_handle));
        index.filter(|index| *index < self.nodes.len()).ok_or(self.unreadable("an unknown handle"))
    }

    fn add(&mut self, node: Node<'a>) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// The handle comes first, so that the content can refer to it.
    fn define(&mut self, content: impl FnOnce(&mut Self) -> Result<Node<'a>, Error>) -> Result<usize, Error> {
        let index = self.add(Node::Unfinished);
        self.nodes[index] = content(self)?;
        Ok(index)
    }

    fn class(&mut self) -> Result<Rc<Class<'a>>, Error> {
        let Value::Node(index) = self.value()? else { return Err(self.unreadable("a missing class")) };
        // A budget may have run out within the description.
        self.step()?;
        self.class_at(index)
    }

    fn class_at(&self, index: usize) -> Result<Rc<Class<'a>>, Error> {
        let Node::Class(class) = &self.nodes[index] else { return Err(self.unreadable("a missing class")) };
        Ok(class.clone())
    }

    fn plain_class(&mut self) -> Result<Node<'a>, Error> {
        let name = self.counted(2)?;
        let _serial_version = self.take(8)?;
        let flags = self.byte()?;
        let mut fields = Vec::new();
        for _ in 0..self.unsigned(2)? {
            self.step()?;
            let code = self.byte()?;
            fields.push((self.counted(2)?, Primitive::from_code(code)));
            if matches!(code, b'L' | b'[') {
                let _type_name = self.value()?;
            } else if Primitive::from_code(code).is_none() {
                return Err(self.unreadable("an unknown field type"));
            }
        }
        self.finish_class(Class { name, flags, fields, superclass: None })
    }

    fn proxy_class(&mut self) -> Result<Node<'a>, Error> {
        let mut first_interface = None;
        for _ in 0..self.unsigned(4)? {
            self.step()?;
            first_interface = first_interface.or(Some(self.counted(2)?));
        }
        let name = first_interface.unwrap_or(b"java.lang.reflect.Proxy");
        self.finish_class(Class { name, flags: 0, fields: Vec::new(), superclass: None })
    }

    fn finish_class(&mut self, mut class: Class<'a>) -> Result<Node<'a>, Error> {
        self.annotation(&mut Vec::new())?;
        if let Value::Node(index) = self.value()? {
            // A superclass is finished before its subclass, so a hierarchy has no cycle.
            self.class_at(index)?;
            class.superclass = Some(index);
        }
        Ok(Node::Class(Rc::new(class)))
    }

    fn array(&mut self, class: &Class<'a>) -> Result<Node<'a>, Error> {
        let count = self.unsigned(4)?;
        if let Some(primitive) = class.name.get(1).copied().and_then(Primitive::from_code) {
            return Ok(Node::Primitives(primitive, self.take(count.saturating_mul(primitive.width()))?));
        }
        let mut elements = Vec::new();
        while elements.len() < count && !self.stopped {
            elements.push(self.value()?);
        }
        Ok(Node::Array(elements))
    }

    fn instance(&mut self, class: Rc<Class<'a>>) -> Result<Node<'a>, Error> {
        let mut instance = Instance { class: class.name, ..Instance::default() };
        if class.flags & SC_EXTERNALIZABLE != 0 {
            if class.flags & SC_BLOCK_DATA == 0 {
                return Err(
                    self.unreadable("external data of protocol version 1, which only its class can read")
                );
            }
            self.annotation(&mut instance.data)?;
            return Ok(Node::Instance(instance));
        }
        let mut hierarchy = vec![class];
        while let Some(index) = hierarchy.last().and_then(|class| class.superclass) {
            self.step()?;
            hierarchy.push(self.class_at(index)?);
        }
        for class in hierarchy.iter().rev() {
            if self.stopped {
                break;
            } else if class.flags & SC_WRITE_METHOD == 0 {
                self.fields(class, &mut instance)?;
            } else {
                self.custom_part(class, &mut instance)?;
            }
        }
        Ok(Node::Instance(instance))
    }

    /// A `writeObject` may leave out the fields, and the stream does not say so. If reading them
    /// fails, the part is read again without. Steps are not refunded, which bounds the retries.
    fn custom_part(&mut self, class: &Class<'a>, instance: &mut Instance<'a>) -> Result<(), Error> {
        let may_lack_fields = !class.fields.is_empty() && self.at_tag();
        let (rest, nodes, fields, data) =
            (self.rest, self.nodes.len(), instance.fields.len(), instance.data.len());
        match self.fields(class, instance).and_then(|()| self.annotation(&mut instance.data)) {
            Err(error) if may_lack_fields && !self.stopped => {
                self.rest = rest;
                self.nodes.truncate(nodes);
                instance.fields.truncate(fields);
                instance.data.truncate(data);
                self.annotation(&mut instance.data).or(Err(error))
            }
            outcome => outcome,
        }
    }

    fn fields(&mut self, class: &Class<'a>, instance: &mut Instance<'a>) -> Result<(), Error> {
        for &(name, primitive) in &class.fields {
            let value = match primitive {
                _ if self.stopped => break,
                Some(primitive) => {
                    self.steps += 1;
                    Value::Primitive(primitive, self.take(primitive.width())?)
                }
                None => self.value()?,
            };
            if matches!(value, Value::Block(_)) {
                return Err(self.unreadable("block data in place of a field"));
            }
            instance.fields.push((name, value));
        }
        Ok(())
    }

    fn annotation(&mut self, values: &mut Vec<Value<'a>>) -> Result<(), Error> {
        while !self.stopped && !self.eat(TC_ENDBLOCKDATA) {
            values.push(self.value()?);
        }
        Ok(())
    }

    fn step(&mut self) -> Result<(), Error> {
        self.steps += 1;
        self.stopped |= self.steps > STEPS_MAX;
        if self.stopped { Err(self.unreadable("a spent budget")) } else { Ok(()) }
    }

    fn at_tag(&self) -> bool {
        matches!(self.rest, [TC_NULL..=TC_ENUM, ..])
    }

    fn eat(&mut self, tag: u8) -> bool {
        self.rest.strip_prefix(&[tag]).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, count: usize) -> Result<&'a [u8], Error> {
        self.rest.split_off(..count).ok_or(Error::EndsEarly)
    }

    fn byte(&mut self) -> Result<u8, Error> {
        Ok(self.take(1)?[0])
    }

    fn unsigned(&mut self, width: usize) -> Result<usize, Error> {
        let value = signed(self.take(width)?) as u64 & (u64::MAX >> (64 - 8 * width));
        value.try_into().or(Err(Error::EndsEarly))
    }

    fn counted(&mut self, length_width: usize) -> Result<&'a [u8], Error> {
        let count = self.unsigned(length_width)?;
        self.take(count)
    }

    fn unreadable(&self, cause: &'static str) -> Error {
        Error::Unreadable { cause, offset: self.length - self.rest.len() }
    }
}
