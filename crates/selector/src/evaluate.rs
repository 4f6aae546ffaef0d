//! Evaluates an expression in three-valued logic, where null stands for unknown.

use std::cmp::Ordering;

use crate::expression::{Comparison, Expression, Place, Step};
use crate::operand::{Coercion, Operand, parse_double};

/// A failed conversion, after which the whole selector does not match.
pub(crate) struct Abort;

type Truth = Result<Option<bool>, Abort>;

pub(crate) struct Evaluator<'a> {
    pub(crate) operands: &'a [Operand<'a>],
    pub(crate) coercion: Coercion,
}

impl<'a> Evaluator<'a> {
    pub(crate) fn truth(&self, expression: &'a Expression) -> Truth {
        self.value(expression).map(|value| truth_of(&value))
    }

    fn value(&self, expression: &'a Expression) -> Result<Operand<'a>, Abort> {
        match expression {
            Expression::Literal(value) => Ok(value.borrowed()),
            Expression::Identifier(index) => {
                Ok(self.operands.get(*index).map_or(Operand::Null, Operand::borrowed))
            }
            Expression::And(terms) => {
                junction(false, terms.iter().map(|term| self.truth(term))).map(value_of)
            }
            Expression::Or(terms) => junction(true, terms.iter().map(|term| self.truth(term))).map(value_of),
            Expression::Chain(first, steps) => {
                steps.iter().try_fold(self.value(first)?, |value, step| self.apply(value, step))
            }
        }
    }

    fn apply(&self, value: Operand<'a>, step: &'a Step) -> Result<Operand<'a>, Abort> {
        let truth = match (step, &value) {
            (Step::Negate, _) => return Ok(value.negate()),
            (Step::Arithmetic(operator, right), _) => {
                return Ok(value.combine(*operator, &self.value(right)?));
            }
            (Step::Not, _) => truth_of(&value).map(|truth| !truth),
            (Step::Compare(comparison, right), _) => self.compare(&value, *comparison, right)?,
            (Step::IsNull, _) => Some(value == Operand::Null),
            (Step::Between { low, high, negated }, _) => {
                let tests = match negated {
                    false => [(Comparison::GreaterOrEqual, low), (Comparison::LessOrEqual, high)],
                    true => [(Comparison::Less, low), (Comparison::Greater, high)],
                };
                junction(*negated, tests.into_iter().map(|(test, bound)| self.compare(&value, test, bound)))?
            }
            (Step::In(members), Operand::Text(text)) => Some(members.contains(&**text)),
            (Step::Like(pattern), Operand::Text(text)) => Some(pattern.matches(text)),
            (Step::In(_), _) | (Step::Like(_), Operand::Null) => None,
            (Step::Search { place, needle, negated }, Operand::Text(text)) if !needle.is_empty() => {
                Some(search(text, *place, needle) != *negated)
            }
            // RocketMQ's searches, negated or not, are false for a missing property or an empty needle.
            (Step::Like(_) | Step::Search { .. }, _) => Some(false),
        };
        Ok(value_of(truth))
    }

    fn compare(&self, left: &Operand<'_>, comparison: Comparison, right: &'a Expression) -> Truth {
        let order = match (left, &self.value(right)?) {
            (Operand::Null, _) | (_, Operand::Null) => return Ok(None),
            (Operand::Text(left), Operand::Text(right))
                if self.coercion == Coercion::OrAbort && comparison != Comparison::Equal =>
            {
                parse_double(left).ok_or(Abort)?.partial_cmp(&parse_double(right).ok_or(Abort)?)
            }
            (Operand::Text(left), Operand::Text(right)) => Some(left.cmp(right)),
            (Operand::Text(text), other) => self.order_converted(text, other)?,
            (other, Operand::Text(text)) => self.order_converted(text, other)?.map(Ordering::reverse),
            (left, right) => left.order(right),
        };
        Ok(Some(order.is_some_and(|order| match comparison {
            Comparison::Equal => order.is_eq(),
            Comparison::Less => order.is_lt(),
            Comparison::LessOrEqual => order.is_le(),
            Comparison::Greater => order.is_gt(),
            Comparison::GreaterOrEqual => order.is_ge(),
        })))
    }

    fn order_converted(&self, text: &str, other: &Operand<'_>) -> Result<Option<Ordering>, Abort> {
        Ok(match self.coercion {
            Coercion::Never => None,
            Coercion::OrFalse => other.parse_alike(text).and_then(|value| value.order(other)),
            Coercion::OrAbort => other.parse_alike(text).ok_or(Abort)?.order(other),
        })
    }
}

/// OR if `decisive` is true, AND if it is false. Terms after a decisive one are not evaluated.
fn junction(decisive: bool, terms: impl Iterator<Item = Truth>) -> Truth {
    let mut outcome = Some(!decisive);
    for term in terms {
        match term? {
            Some(truth) if truth == decisive => return Ok(Some(decisive)),
            Some(_) => {}
            None => outcome = None,
        }
    }
    Ok(outcome)
}

fn search(text: &str, place: Place, needle: &str) -> bool {
    match place {
        Place::Anywhere => text.contains(needle),
        Place::Start => text.starts_with(needle),
        Place::End => text.ends_with(needle),
    }
}

fn truth_of(value: &Operand<'_>) -> Option<bool> {
    match value {
        Operand::Null => None,
        other => Some(matches!(other, Operand::Boolean(true))),
    }
}

fn value_of<'a>(truth: Option<bool>) -> Operand<'a> {
    truth.map_or(Operand::Null, Operand::Boolean)
}
