//! LIKE patterns. A match takes at most the product of the two lengths.

pub(crate) struct Pattern(Vec<Piece>);

enum Piece {
    Literal(String),
    AnyCharacter,
    AnyRun,
}

impl Pattern {
    /// As in ActiveMQ, `escape` stands for itself unless a wildcard or another escape follows.
    pub(crate) fn new(pattern: &str, escape: Option<char>) -> Self {
        let mut pieces = Vec::new();
        let mut characters = pattern.chars().peekable();
        while let Some(character) = characters.next() {
            let escaped = characters
                .next_if(|&next| Some(character) == escape && ['%', '_', character].contains(&next));
            match (escaped, character, pieces.last_mut()) {
                (None, '%', Some(Piece::AnyRun)) => {}
                (None, '%', _) => pieces.push(Piece::AnyRun),
                (None, '_', _) => pieces.push(Piece::AnyCharacter),
                (_, _, Some(Piece::Literal(literal))) => literal.push(escaped.unwrap_or(character)),
                _ => pieces.push(Piece::Literal(escaped.unwrap_or(character).into())),
            }
        }
        Self(pieces)
    }

    /// Each stretch between two `%` takes its earliest match, which never needs revising.
    pub(crate) fn matches(&self, text: &str) -> bool {
        let mut stretches = self.0.split(|piece| matches!(piece, Piece::AnyRun));
        let Some(rest) = strip_start(text, stretches.next().unwrap_or_default()) else { return false };
        let Some(last) = stretches.next_back() else { return rest.is_empty() };
        strip_end(rest, last).and_then(|rest| stretches.try_fold(rest, strip_through)).is_some()
    }
}

fn strip_start<'a>(text: &'a str, stretch: &[Piece]) -> Option<&'a str> {
    stretch.iter().try_fold(text, |rest, piece| match piece {
        Piece::Literal(literal) => rest.strip_prefix(literal.as_str()),
        _ => rest.strip_prefix(|_| true),
    })
}

fn strip_end<'a>(text: &'a str, stretch: &[Piece]) -> Option<&'a str> {
    stretch.iter().try_rfold(text, |rest, piece| match piece {
        Piece::Literal(literal) => rest.strip_suffix(literal.as_str()),
        _ => rest.strip_suffix(|_| true),
    })
}

fn strip_through<'a>(text: &'a str, stretch: &[Piece]) -> Option<&'a str> {
    match stretch {
        [Piece::Literal(literal)] => text.split_once(literal.as_str()).map(|(_, rest)| rest),
        _ => text.char_indices().find_map(|(start, _)| strip_start(&text[start..], stretch)),
    }
}
