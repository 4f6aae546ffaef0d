//! Splits a selector into tokens.

use winnow::ascii::{Caseless, digit0, digit1, hex_digit1};
use winnow::combinator::{alt, delimited, opt, preceded, repeat};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{one_of, take_till, take_while};

use crate::Dialect;
use crate::error::{Cause, Error};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Token<'a> {
    /// An operator, a bracket, or a keyword in capitals.
    Symbol(&'static str),
    Identifier(&'a str),
    /// What stands between the quotes, with inner quotes still doubled.
    Text(&'a str),
    /// Unsigned, because the magnitude of `i64::MIN` is a literal too.
    Integer(u64),
    Double(f64),
    End,
}

const OPERATORS: &[&str] = &["<>", "<=", ">=", "=", "<", ">", "(", ")", ",", "+", "-", "*", "/", "%"];
const KEYWORDS: &[&str] = &["NOT", "AND", "OR", "BETWEEN", "IN", "IS", "TRUE", "FALSE", "NULL"];
const JMS_KEYWORDS: &[&str] = &["LIKE", "ESCAPE", "XPATH", "XQUERY"];
const ROCKETMQ_KEYWORDS: &[&str] = &["CONTAINS", "STARTSWITH", "ENDSWITH"];

type Lexed<T> = Result<T, EmptyError>;

/// The tokens from `start` on, each with its offset. The last is `End`.
pub(crate) fn tokens(text: &str, start: usize, dialect: Dialect) -> Result<Vec<(Token<'_>, usize)>, Error> {
    let last_line_break = text.rfind(['\n', '\r']).unwrap_or(0);
    let mut rest = &text[start..];
    let mut tokens = Vec::new();
    loop {
        rest = rest.trim_ascii_start();
        let offset = text.len() - rest.len();
        // A line comment needs its line break: without one, `a--1` is a subtraction.
        if rest.starts_with("--") && offset < last_line_break {
            rest = rest.trim_start_matches(|next| next != '\n' && next != '\r');
        } else if let Some(comment) = rest.strip_prefix("/*") {
            rest = comment.split_once("*/").ok_or(Cause::Unclosed("comment").at(offset))?.1;
        } else if let Some(first) = rest.chars().next() {
            tokens.push((token(first, &mut rest, dialect).map_err(|cause| cause.at(offset))?, offset));
        } else {
            tokens.push((Token::End, offset));
            return Ok(tokens);
        }
    }
}

fn token<'a>(first: char, rest: &mut &'a str, dialect: Dialect) -> Result<Token<'a>, Cause> {
    match first {
        '\'' => quoted(rest).map(Token::Text).map_err(|_| Cause::Unclosed("string")),
        '0'..='9' | '.' => alt((double, integer)).parse_next(rest).map_err(|_| Cause::Number),
        _ => alt((operator, word.map(|word| keyword_or_identifier(word, dialect))))
            .parse_next(rest)
            .map_err(|_| Cause::Character(first)),
    }
}

fn quoted<'a>(rest: &mut &'a str) -> Lexed<&'a str> {
    let content = repeat::<_, _, (), _, _>(0.., alt(("''", take_till(1.., '\''))));
    delimited('\'', content.take(), '\'').parse_next(rest)
}

fn double<'a>(rest: &mut &'a str) -> Lexed<Token<'a>> {
    let exponent = || (Caseless("e"), opt(one_of(['+', '-'])), digit1);
    let digits = alt((
        (digit1, '.', digit0, opt(exponent())).take(),
        ('.', digit1, opt(exponent())).take(),
        (digit1, exponent()).take(),
    ));
    digits.parse_to().map(Token::Double).parse_next(rest)
}

fn integer<'a>(rest: &mut &'a str) -> Lexed<Token<'a>> {
    let hexadecimal = preceded(Caseless("0x"), hex_digit1).map(|digits| (digits, 16));
    let plain = digit1.map(|digits: &str| (digits, if digits.starts_with('0') { 8 } else { 10 }));
    (alt((hexadecimal, plain)), opt(Caseless("l")))
        .verify_map(|((digits, radix), _)| u64::from_str_radix(digits, radix).ok())
        .map(Token::Integer)
        .parse_next(rest)
}

fn operator<'a>(rest: &mut &'a str) -> Lexed<Token<'a>> {
    let operator = OPERATORS.iter().find(|operator| rest.starts_with(**operator)).ok_or(EmptyError)?;
    *rest = &rest[operator.len()..];
    Ok(Token::Symbol(operator))
}

fn word<'a>(rest: &mut &'a str) -> Lexed<&'a str> {
    take_while(1.., (char::is_alphanumeric, '_', '$')).parse_next(rest)
}

fn keyword_or_identifier(word: &str, dialect: Dialect) -> Token<'_> {
    let own = match dialect {
        Dialect::Jms => JMS_KEYWORDS,
        Dialect::RocketMq => ROCKETMQ_KEYWORDS,
    };
    let keyword = KEYWORDS.iter().chain(own).find(|keyword| keyword.eq_ignore_ascii_case(word));
    keyword.map_or(Token::Identifier(word), |keyword| Token::Symbol(keyword))
}
