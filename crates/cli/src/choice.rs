//! The arguments that name places and choose messages.

use clap::Args;
use plaitmq_admin::model::{Choice, Kind, Place, State};
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde_json::Value;

use crate::Context;

#[derive(Args)]
pub struct Destination {
    /// A queue, a subscription or a stream, as `plaitmq queues` names it
    #[arg(value_name = "QUEUE")]
    pub name: String,
    /// `queue` or `stream`, if there is one of each with this name
    #[arg(long, value_parser = variant::<Kind>)]
    kind: Option<Kind>,
}

#[derive(Args)]
#[command(next_help_heading = "Which messages")]
pub struct Filter {
    /// Only the message with this id; may be repeated
    #[arg(long = "id", value_name = "ID")]
    ids: Vec<String>,
    /// Only those in this state, such as `receive` or `delayed`
    #[arg(long, value_parser = variant::<State>)]
    state: Option<State>,
    /// Only those that match this JMS selector
    #[arg(long)]
    selector: Option<String>,
    /// Only those with this text in the body or in a property
    #[arg(long)]
    text: Option<String>,
}

#[derive(Args)]
pub struct DeadLetters {
    /// Only one group of `plaitmq dlq list`
    #[arg(long)]
    group: Option<String>,
    /// Only those that wait in this queue or stream
    #[arg(long)]
    queue: Option<String>,
    #[command(flatten)]
    filter: Filter,
}

impl Context {
    pub fn place(&self, name: String) -> Place {
        Place { name, kind: None, host: self.host.clone() }
    }
}

impl Destination {
    pub(crate) fn place(self, context: &Context) -> Place {
        Place { kind: self.kind, ..context.place(self.name) }
    }
}

impl Filter {
    pub(crate) fn within(self, place: &Place) -> Choice {
        let ids = (!self.ids.is_empty()).then(|| self.ids.join(","));
        Choice { ids, state: self.state, selector: self.selector, text: self.text, ..place.into() }
    }
}

impl DeadLetters {
    pub(crate) fn choice(self, context: &Context) -> Choice {
        let chosen = self.filter.within(&context.place(String::new()));
        Choice { name: self.queue, dead_letters: true, dead_letter_group: self.group, ..chosen }
    }
}

/// Reads a variant of one of the API's enums. The error lists them all.
pub(crate) fn variant<T: DeserializeOwned>(word: &str) -> Result<T, serde::de::value::Error> {
    T::deserialize(word.to_lowercase().into_deserializer())
}

/// `NAME=TEXT`, or `NAME:=JSON` for a number, a boolean, a list or `null`.
pub(crate) fn setting(argument: &str) -> Result<(String, Value), String> {
    let (name, value) = argument.split_once('=').ok_or("write NAME=TEXT or NAME:=JSON")?;
    match name.strip_suffix(':') {
        Some(name) => Ok((
            name.into(),
            serde_json::from_str(value).map_err(|error| format!("{value:?} is not JSON: {error}"))?,
        )),
        None => Ok((name.into(), value.into())),
    }
}
