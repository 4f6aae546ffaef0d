//! The grammar: one method for each level of precedence, loosest first.

use foldhash::{HashMap, HashSet};

use crate::error::{Cause, Error};
use crate::expression::{Arithmetic, Comparison, Expression, Place, Step};
use crate::lexer::Token;
use crate::like::Pattern;
use crate::{Dialect, NESTING_MAX, Operand};

const ORDERINGS: &[(&str, Comparison)] = &[
    ("<", Comparison::Less),
    ("<=", Comparison::LessOrEqual),
    (">", Comparison::Greater),
    (">=", Comparison::GreaterOrEqual),
];
const SEARCHES: &[(&str, Place)] =
    &[("CONTAINS", Place::Anywhere), ("STARTSWITH", Place::Start), ("ENDSWITH", Place::End)];
const SUMS: &[(&str, Arithmetic)] = &[("+", Arithmetic::Add), ("-", Arithmetic::Subtract)];
const PRODUCTS: &[(&str, Arithmetic)] =
    &[("*", Arithmetic::Multiply), ("/", Arithmetic::Divide), ("%", Arithmetic::Remainder)];

type Parsed = Result<Expression, Error>;

/// Returns the condition and the names of its identifiers.
pub(crate) fn parse(
    tokens: &[(Token<'_>, usize)],
    dialect: Dialect,
) -> Result<(Expression, Vec<Box<str>>), Error> {
    let mut parser = Parser { tokens, dialect, nesting: 0, identifiers: HashMap::default() };
    let start = parser.offset();
    let expression = parser.disjunction()?;
    if parser.peek() != Token::End {
        return Err(parser.expected("an operator or the end"));
    }
    let mut names = vec![Box::default(); parser.identifiers.len()];
    for (name, index) in parser.identifiers {
        names[index] = name.into();
    }
    Ok((condition(expression, start)?, names))
}

struct Parser<'a> {
    /// What is left. `End` is never consumed, so there is always a token.
    tokens: &'a [(Token<'a>, usize)],
    dialect: Dialect,
    nesting: usize,
    identifiers: HashMap<&'a str, usize>,
}

impl<'a> Parser<'a> {
    fn disjunction(&mut self) -> Parsed {
        self.junction("OR", Self::conjunction, Expression::Or)
    }

    fn conjunction(&mut self) -> Parsed {
        self.junction("AND", Self::equality, Expression::And)
    }

    fn junction(
        &mut self,
        keyword: &'static str,
        term: fn(&mut Self) -> Parsed,
        join: fn(Vec<Expression>) -> Expression,
    ) -> Parsed {
        let start = self.offset();
        let first = term(self)?;
        if self.peek() != Token::Symbol(keyword) {
            return Ok(first);
        }
        let mut terms = vec![condition(first, start)?];
        while self.eat(keyword) {
            let start = self.offset();
            terms.push(condition(term(self)?, start)?);
        }
        Ok(join(terms))
    }

    fn equality(&mut self) -> Parsed {
        let start = self.offset();
        let mut left = self.predicate()?;
        loop {
            if let Some(negated) = self.eat_any(&[("=", false), ("<>", true)]) {
                let right_start = self.offset();
                let right = not_null(self.predicate()?, right_start)?;
                left =
                    not_null(left, start)?.then(Step::Compare(Comparison::Equal, right)).negated_if(negated);
            } else if self.eat("IS") {
                let negated = self.eat("NOT");
                self.require("NULL")?;
                left = left.then(Step::IsNull).negated_if(negated);
            } else {
                return Ok(left);
            }
        }
    }

    fn predicate(&mut self) -> Parsed {
        let start = self.offset();
        let mut left = self.sum()?;
        loop {
            if let Some(comparison) = self.eat_any(ORDERINGS) {
                left = number(left, start)?.then(Step::Compare(comparison, self.bound()?));
                continue;
            }
            let negated = self.eat("NOT");
            left = if self.eat("BETWEEN") {
                number(left, start)?.then(self.between(negated)?)
            } else if self.eat("IN") {
                if !matches!(left, Expression::Identifier(_)) {
                    return Err(Cause::Expected("an identifier before IN").at(start));
                }
                left.then(self.members()?).negated_if(negated)
            } else if self.eat("LIKE") {
                left.then(self.like()?).negated_if(negated)
            } else if let Some(place) = self.eat_any(SEARCHES) {
                left.then(Step::Search { place, needle: self.text()?.into(), negated })
            } else if negated {
                return Err(self.expected("a test such as IN or BETWEEN after NOT"));
            } else {
                return Ok(left);
            };
        }
    }

    fn bound(&mut self) -> Parsed {
        let start = self.offset();
        number(self.sum()?, start)
    }

    fn between(&mut self, negated: bool) -> Result<Step, Error> {
        let low = self.bound()?;
        self.require("AND")?;
        Ok(Step::Between { low, high: self.bound()?, negated })
    }

    fn members(&mut self) -> Result<Step, Error> {
        self.require("(")?;
        let mut members = HashSet::from_iter([self.text()?.into()]);
        while self.eat(",") {
            members.insert(self.text()?.into());
        }
        self.require(")")?;
        Ok(Step::In(members))
    }

    fn like(&mut self) -> Result<Step, Error> {
        let pattern = self.text()?;
        let mut escape = None;
        if self.eat("ESCAPE") {
            let error = self.expected("one character after ESCAPE");
            escape = Some(self.text()?.parse().map_err(|_| error)?);
        }
        Ok(Step::Like(Pattern::new(&pattern, escape)))
    }

    fn sum(&mut self) -> Parsed {
        match self.dialect {
            Dialect::Jms => self.arithmetic(SUMS, |parser| parser.arithmetic(PRODUCTS, Self::unary)),
            Dialect::RocketMq => self.unary(),
        }
    }

    fn arithmetic(
        &mut self,
        operators: &[(&'static str, Arithmetic)],
        term: fn(&mut Self) -> Parsed,
    ) -> Parsed {
        let mut left = term(self)?;
        while let Some(operator) = self.eat_any(operators) {
            left = left.then(Step::Arithmetic(operator, term(self)?));
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed {
        if self.eat("+") {
            self.nested(Self::unary)
        } else if self.eat("-") {
            if self.peek() == Token::Integer(i64::MIN.unsigned_abs()) {
                self.advance();
                return Ok(Expression::Literal(Operand::Integer(i64::MIN)));
            }
            Ok(self.nested(Self::unary)?.then(Step::Negate))
        } else if self.eat("NOT") {
            // NOT takes a whole comparison, as in SQL. ActiveMQ reads `NOT a = 1` as `(NOT a) = 1`.
            let start = self.offset();
            Ok(condition(self.nested(Self::equality)?, start)?.then(Step::Not))
        } else if self.eat("(") {
            let inner = self.nested(Self::disjunction)?;
            self.require(")")?;
            Ok(inner)
        } else {
            self.primary()
        }
    }

    fn primary(&mut self) -> Parsed {
        let start = self.offset();
        let literal = match self.peek() {
            Token::Identifier(name) => return self.identifier(name),
            Token::Text(_) => return Ok(Expression::Literal(Operand::Text(self.text()?.into()))),
            Token::Integer(value) => Operand::Integer(value.try_into().map_err(|_| Cause::Number.at(start))?),
            Token::Double(value) => Operand::Double(value),
            Token::Symbol("TRUE") => Operand::Boolean(true),
            Token::Symbol("FALSE") => Operand::Boolean(false),
            Token::Symbol("NULL") => Operand::Null,
            Token::Symbol("XPATH" | "XQUERY") => return Err(Cause::Unsupported("XPATH and XQUERY").at(start)),
            Token::Symbol(_) | Token::End => return Err(self.expected("a value")),
        };
        self.advance();
        Ok(Expression::Literal(literal))
    }

    fn identifier(&mut self, name: &'a str) -> Parsed {
        let start = self.offset();
        self.advance();
        if self.peek() == Token::Symbol("(") {
            return Err(Cause::Unsupported("function calls").at(start));
        }
        let unused = self.identifiers.len();
        Ok(Expression::Identifier(*self.identifiers.entry(name).or_insert(unused)))
    }

    fn text(&mut self) -> Result<String, Error> {
        let Token::Text(text) = self.peek() else { return Err(self.expected("a string in single quotes")) };
        self.advance();
        Ok(text.replace("''", "'"))
    }

    /// Every recursion passes through here.
    fn nested(&mut self, rule: fn(&mut Self) -> Parsed) -> Parsed {
        if self.nesting == NESTING_MAX {
            return Err(Cause::TooDeep.at(self.offset()));
        }
        self.nesting += 1;
        let parsed = rule(self);
        self.nesting -= 1;
        parsed
    }

    fn peek(&self) -> Token<'a> {
        self.tokens[0].0
    }

    fn offset(&self) -> usize {
        self.tokens[0].1
    }

    fn advance(&mut self) {
        self.tokens = &self.tokens[1..];
    }

    fn eat(&mut self, symbol: &'static str) -> bool {
        let found = self.peek() == Token::Symbol(symbol);
        if found {
            self.advance();
        }
        found
    }

    fn eat_any<T: Copy>(&mut self, meanings: &[(&'static str, T)]) -> Option<T> {
        meanings.iter().find_map(|&(symbol, meaning)| self.eat(symbol).then_some(meaning))
    }

    fn require(&mut self, symbol: &'static str) -> Result<(), Error> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(symbol)) }
    }

    fn expected(&self, what: &'static str) -> Error {
        Cause::Expected(what).at(self.offset())
    }
}

fn condition(expression: Expression, start: usize) -> Parsed {
    if expression.may_be_condition() { Ok(expression) } else { Err(Cause::Expected("a condition").at(start)) }
}

fn number(expression: Expression, start: usize) -> Parsed {
    if expression.may_be_number() { Ok(expression) } else { Err(Cause::Expected("a number").at(start)) }
}

fn not_null(expression: Expression, start: usize) -> Parsed {
    match expression {
        Expression::Literal(Operand::Null) => Err(Cause::Expected("IS NULL or IS NOT NULL").at(start)),
        other => Ok(other),
    }
}
