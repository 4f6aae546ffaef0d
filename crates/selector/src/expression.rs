//! The parsed form. Chains of operators are flat, so only explicit nesting makes a tree deep.

use foldhash::HashSet;

use crate::Operand;
use crate::like::Pattern;

pub(crate) enum Expression {
    Literal(Operand<'static>),
    /// An index into the operands.
    Identifier(usize),
    And(Vec<Expression>),
    Or(Vec<Expression>),
    /// A value, and the steps that transform it in turn.
    Chain(Box<Expression>, Vec<Step>),
}

pub(crate) enum Step {
    Negate,
    Arithmetic(Arithmetic, Expression),
    Not,
    Compare(Comparison, Expression),
    IsNull,
    Between { low: Expression, high: Expression, negated: bool },
    In(HashSet<Box<str>>),
    Like(Pattern),
    Search { place: Place, needle: Box<str>, negated: bool },
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Comparison {
    Equal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

/// Where RocketMQ's CONTAINS, STARTSWITH and ENDSWITH look.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Anywhere,
    Start,
    End,
}

impl Expression {
    pub(crate) fn then(self, step: Step) -> Self {
        match self {
            Self::Chain(first, mut steps) => {
                steps.push(step);
                Self::Chain(first, steps)
            }
            first => Self::Chain(Box::new(first), vec![step]),
        }
    }

    pub(crate) fn negated_if(self, negated: bool) -> Self {
        if negated { self.then(Step::Not) } else { self }
    }

    pub(crate) fn may_be_condition(&self) -> bool {
        match self {
            Self::Literal(value) => matches!(value, Operand::Boolean(_) | Operand::Null),
            Self::Identifier(_) | Self::And(_) | Self::Or(_) => true,
            Self::Chain(_, steps) => !matches!(steps.last(), Some(Step::Negate | Step::Arithmetic(..))),
        }
    }

    pub(crate) fn may_be_number(&self) -> bool {
        match self {
            Self::Literal(value) => matches!(value, Operand::Integer(_) | Operand::Double(_)),
            Self::Identifier(_) => true,
            _ => !self.may_be_condition(),
        }
    }
}
