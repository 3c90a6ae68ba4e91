//! Parses what stands inside one action into a pipeline.

use super::lexer::{Kind, Token};
use super::parser::Parser;
use super::{Command, Operand, Pipeline, Span, Term, literal};
use crate::error::{Error, excerpt, suggestion};

const KEYWORDS: [&str; 10] = [
    "block", "break", "continue", "define", "else", "end", "if", "range", "template", "with",
];

impl Parser<'_> {
    /// Reads a pipeline and the token that closes it. `place` names it in errors.
    pub(super) fn pipeline(&mut self, place: &str, closer: Kind) -> Result<Pipeline, Error> {
        let start = self.peek(0).span.start;
        let (targets, assigns) = self.targets(place)?;
        let mut commands = Vec::new();
        while self.peek(0).kind != closer {
            let command = self.command(place)?;
            let Operand { term, fields, span } = &command.head;
            let can_run = !fields.is_empty()
                || matches!(term, Term::Function(_) | Term::Variable(_) | Term::Group(_));
            if !can_run && !commands.is_empty() {
                return self.fail(
                    *span,
                    format!(
                        "non executable command in pipeline stage {}",
                        commands.len() + 1
                    ),
                );
            }
            commands.push(command);
        }
        let close = self.take();
        let Some(last) = commands.last() else {
            return self.fail(close.span, format!("missing value for {place}"));
        };
        let span = Span {
            start,
            end: last.span.end,
        };
        Ok(Pipeline {
            span,
            targets,
            assigns,
            commands,
        })
    }

    /// Reads the variables before `:=` or `=`, and says whether it was `=`.
    fn targets(&mut self, place: &str) -> Result<(Vec<Span>, bool), Error> {
        let mut targets = Vec::new();
        while self.peek(0).kind == Kind::Variable
            && matches!(
                self.peek(1).kind,
                Kind::Assign | Kind::Declare | Kind::Comma
            )
        {
            let variable = self.take();
            let separator = self.take();
            targets.push(variable.span);
            self.variables.push(variable.span.of(self.source));
            if separator.kind != Kind::Comma {
                return Ok((targets, separator.kind == Kind::Assign));
            }
            if place != "range" || targets.len() > 1 {
                return self.fail(separator.span, format!("too many declarations in {place}"));
            }
            if self.peek(0).kind != Kind::Variable {
                return self.fail(self.peek(0).span, "range can only initialize variables");
            }
        }
        Ok((targets, false))
    }

    fn command(&mut self, place: &str) -> Result<Command, Error> {
        let head = self.operand(place)?;
        let mut command = Command {
            span: head.span,
            head,
            arguments: Vec::new(),
        };
        loop {
            let next = self.peek(0);
            match next.kind {
                Kind::Close | Kind::RightParen => return Ok(command),
                Kind::Pipe => {
                    self.take();
                    return Ok(command);
                }
                _ if next.span.start == command.span.end => {
                    return self.unexpected(next, "operand");
                }
                _ => {
                    let argument = self.operand(place)?;
                    command.span.end = argument.span.end;
                    command.arguments.push(argument);
                }
            }
        }
    }

    fn operand(&mut self, place: &str) -> Result<Operand, Error> {
        let first = self.peek(0);
        let mut span = first.span;
        let term = match first.kind {
            Kind::Field => {
                span.end = span.start;
                Term::Dot
            }
            Kind::LeftParen => {
                self.take();
                let inner = self
                    .nested(|parser| parser.pipeline("parenthesized pipeline", Kind::RightParen))?;
                span.end = self.previous().span.end;
                Term::Group(Box::new(inner))
            }
            _ => {
                self.take();
                self.term(first, place)?
            }
        };
        let mut fields = Vec::new();
        while self.peek(0).kind == Kind::Field && self.peek(0).span.start == span.end {
            let field = self.take();
            if first.kind != Kind::Field
                && !matches!(term, Term::Variable(_) | Term::Function(_) | Term::Group(_))
            {
                return self.unexpected(field, "operand");
            }
            fields.push(Span {
                start: field.span.start + 1,
                end: field.span.end,
            });
            span.end = field.span.end;
        }
        Ok(Operand { span, term, fields })
    }

    fn term(&self, token: Token, place: &str) -> Result<Term, Error> {
        let text = token.span.of(self.source);
        let term = match (token.kind, text) {
            (Kind::Dot, _) => Ok(Term::Dot),
            (Kind::Variable, _) if self.variables.contains(&text) => Ok(Term::Variable(token.span)),
            (Kind::Variable, _) => {
                let near = suggestion(
                    text,
                    self.variables.iter().copied().filter(|name| *name != "$"),
                );
                Err(format!("undefined variable \"{}\"{near}", excerpt(text)))
            }
            (Kind::Word, "nil") => Ok(Term::Nil),
            (Kind::Word, "true" | "false") => Ok(Term::Bool(text == "true")),
            (Kind::Word, _) if !KEYWORDS.contains(&text) => {
                self.library.find(text).map(Term::Function)
            }
            (Kind::Number, _) => literal::number(text).map(Term::Number),
            (Kind::Character, _) => literal::character(text).map(Term::Number),
            (Kind::String, _) => literal::string(text).map(Term::Text),
            (Kind::Close, _) if place == "parenthesized pipeline" => {
                Err("unclosed left paren".to_owned())
            }
            _ => return self.unexpected(token, place),
        };
        term.or_else(|why| self.fail(token.span, why))
    }
}
