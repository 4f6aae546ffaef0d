//! Messages to and from files of JSON Lines.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use clap::Subcommand;
use plaitmq_admin::model::{Choice, Place, Stored};
use serde::Serialize;
use ureq::http::Method;

use crate::Context;
use crate::choice::{Destination, Filter};
use crate::terminal::{self, messages};

/// A file goes in parts of about this size, so that neither side holds it whole.
const PART_BYTES: usize = 4 << 20;

#[derive(Subcommand)]
pub enum Command {
    /// Print messages as JSON Lines, with all that is needed to import them again
    ExportMessages {
        #[command(flatten)]
        destination: Destination,
        #[command(flatten)]
        filter: Filter,
    },
    /// Store the messages of an export, or of lines such as {"body": "text"}
    ImportMessages {
        #[command(flatten)]
        destination: Destination,
        file: PathBuf,
    },
}

#[derive(Serialize)]
struct Part<'a> {
    #[serde(flatten)]
    place: &'a Place,
    first_line: usize,
    check: bool,
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::ExportMessages { destination, filter } => {
                export(context, filter.within(&destination.place(context)))
            }
            Self::ImportMessages { destination, file } => {
                let place = destination.place(context);
                let stored = import(context, &place, &file)
                    .with_context(|| format!("cannot import {}", file.display()))?;
                context
                    .terminal
                    .report(&stored, &format!("Imported {} into {}.", messages(stored.messages), place.name))
            }
        }
    }
}

fn export(context: &Context, choice: Choice) -> Result<()> {
    let mut lines = context.api.open(Method::GET, "messages/export", choice, &[])?;
    std::io::copy(&mut lines, &mut stdout().lock()).map(drop).context("the export is incomplete")
}

/// Has every line checked before any is stored.
fn import(context: &Context, place: &Place, path: &Path) -> Result<Stored> {
    let mut file = BufReader::new(File::open(path)?);
    file.rewind().context("it is read twice, so it cannot be a pipe")?;
    let lines = send(context, place, &mut file, None)?;
    file.rewind()?;
    Ok(Stored { messages: send(context, place, &mut file, Some(lines))? })
}

/// Only checks, unless it is told how many messages the check found.
fn send(context: &Context, place: &Place, file: &mut impl BufRead, checked: Option<u64>) -> Result<u64> {
    let progress = checked.map(terminal::progress);
    let (mut next_line, mut count, mut is_at_end) = (1, 0, false);
    while !is_at_end {
        let (part, mut text) =
            (Part { place, first_line: next_line, check: checked.is_none() }, String::new());
        while text.len() < PART_BYTES && !is_at_end {
            is_at_end = file.read_line(&mut text).with_context(|| format!("line {next_line}"))? == 0;
            next_line += 1;
        }
        count += context.api.call::<Stored>(Method::POST, "messages/import", part, text.as_bytes())?.messages;
        progress.iter().for_each(|progress| progress.set_position(count));
    }
    Ok(count)
}
