//! Parses tokens into blocks: `if`, `with`, `range` and definitions.

use std::collections::BTreeMap;
use std::mem;

use super::lexer::{Kind, Token, tokenize};
use super::{Node, Span, Tree, literal};
use crate::error::{Error, excerpt};
use crate::functions::Library;
use crate::limits;

pub(crate) fn parse(source: &str, library: Library) -> Result<Tree, Error> {
    if source.len() > limits::SOURCE_BYTES {
        let message = format!(
            "the template is longer than the limit of {} KiB",
            limits::SOURCE_BYTES >> 10
        );
        return Err(Error::at(source, 0, message));
    }
    let mut parser = Parser {
        source,
        library,
        tokens: tokenize(source)?,
        next: 0,
        variables: vec!["$"],
        in_range: false,
        depth: 0,
        definitions: BTreeMap::new(),
    };
    let (body, ending) = parser.nodes()?;
    if ending.kind != Kind::End {
        return parser.fail(
            ending.span,
            format!("unexpected {{{{{}}}}}", ending.span.of(source)),
        );
    }
    // Cluster API's names for its templates, which a template can call or define.
    let main: &[u8] = if library == Library::Sprig {
        b"tpl"
    } else {
        b"template name generator"
    };
    parser.define(main.to_vec(), Span::default(), body)?;
    Ok(Tree {
        source: source.to_owned(),
        main,
        definitions: parser.definitions,
    })
}

pub(super) struct Parser<'a> {
    pub(super) source: &'a str,
    pub(super) library: Library,
    tokens: Vec<Token>,
    next: usize,
    pub(super) variables: Vec<&'a str>,
    in_range: bool,
    depth: usize,
    definitions: BTreeMap<Vec<u8>, Vec<Node>>,
}

impl Parser<'_> {
    pub(super) fn peek(&self, ahead: usize) -> Token {
        self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    pub(super) fn previous(&self) -> Token {
        self.tokens[self.next - 1]
    }

    pub(super) fn take(&mut self) -> Token {
        let token = self.peek(0);
        self.next += 1;
        token
    }

    pub(super) fn fail<T>(&self, span: Span, message: impl Into<String>) -> Result<T, Error> {
        Err(Error::at(self.source, span.start, message))
    }

    pub(super) fn unexpected<T>(&self, token: Token, place: &str) -> Result<T, Error> {
        self.fail(
            token.span,
            format!(
                "unexpected `{}` in {place}",
                excerpt(token.span.of(self.source))
            ),
        )
    }

    /// Runs `inner` one level of nesting further in.
    pub(super) fn nested<T>(
        &mut self,
        inner: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.depth == limits::SYNTAX_DEPTH {
            let message = format!(
                "the template is nested beyond the limit of {} levels",
                limits::SYNTAX_DEPTH
            );
            return self.fail(self.peek(0).span, message);
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    fn close(&mut self, place: &str) -> Result<(), Error> {
        let token = self.take();
        if token.kind == Kind::Close {
            Ok(())
        } else {
            self.unexpected(token, place)
        }
    }

    /// Reads nodes up to the word `end`, the word `else` or the end of the source, and returns that token too.
    fn nodes(&mut self) -> Result<(Vec<Node>, Token), Error> {
        let mut nodes = Vec::new();
        loop {
            let token = self.take();
            match (token.kind, self.peek(0).span.of(self.source)) {
                (Kind::End, _) => return Ok((nodes, token)),
                (Kind::Text, _) => nodes.push(Node::Text(token.span)),
                (_, "end" | "else") => return Ok((nodes, self.take())),
                (_, "define") if self.depth == 0 => self.nested(Self::definition)?,
                (_, "if" | "with") => nodes.push(self.nested(Self::choice)?),
                (_, "range") => nodes.push(self.nested(Self::range)?),
                (_, "template" | "block") => nodes.push(self.nested(Self::invocation)?),
                (_, "break" | "continue") => nodes.push(self.jump()?),
                _ => nodes.push(Node::Action(self.pipeline("command", Kind::Close)?)),
            }
        }
    }

    /// Reads the body of the block that `opener` began, and says whether `else` follows it.
    fn body(&mut self, opener: Token) -> Result<(Vec<Node>, bool), Error> {
        let (nodes, ending) = self.nodes()?;
        match ending.span.of(self.source) {
            "else" => Ok((nodes, true)),
            "end" => {
                self.close("end")?;
                Ok((nodes, false))
            }
            _ => {
                let keyword = opener.span.of(self.source);
                self.fail(
                    opener.span,
                    format!("unexpected EOF: `{keyword}` has no {{{{end}}}}"),
                )
            }
        }
    }

    fn last_body(&mut self, opener: Token) -> Result<Vec<Node>, Error> {
        match self.body(opener)? {
            (nodes, false) => Ok(nodes),
            (_, true) => self.fail(self.peek(0).span, "expected {{end}}; found {{else}}"),
        }
    }

    fn otherwise(&mut self, opener: Token, has_else: bool) -> Result<Vec<Node>, Error> {
        if !has_else {
            return Ok(Vec::new());
        }
        self.close("else")?;
        self.last_body(opener)
    }

    fn choice(&mut self) -> Result<Node, Error> {
        let opener = self.take();
        let scope = self.variables.len();
        let keyword = opener.span.of(self.source);
        let mut arms = Vec::new();
        let otherwise = loop {
            let condition = self.pipeline(keyword, Kind::Close)?;
            let (body, has_else) = self.body(opener)?;
            arms.push((condition, body));
            if !has_else || self.peek(0).span.of(self.source) != keyword {
                break self.otherwise(opener, has_else)?;
            }
            self.take();
        };
        self.variables.truncate(scope);
        Ok(Node::Choice {
            sets_dot: keyword == "with",
            arms,
            otherwise,
        })
    }

    fn range(&mut self) -> Result<Node, Error> {
        let opener = self.take();
        let scope = self.variables.len();
        let over = self.pipeline("range", Kind::Close)?;
        let was_in_range = mem::replace(&mut self.in_range, true);
        let (body, has_else) = self.body(opener)?;
        self.in_range = was_in_range;
        let otherwise = self.otherwise(opener, has_else)?;
        self.variables.truncate(scope);
        Ok(Node::Range {
            over,
            body,
            otherwise,
        })
    }

    fn jump(&mut self) -> Result<Node, Error> {
        let span = self.take().span;
        let keyword = span.of(self.source);
        self.close(keyword)?;
        if !self.in_range {
            return self.fail(span, format!("{{{{{keyword}}}}} outside {{{{range}}}}"));
        }
        if keyword == "break" {
            Ok(Node::Break)
        } else {
            Ok(Node::Continue)
        }
    }

    fn template_name(&mut self) -> Result<(Vec<u8>, Span), Error> {
        let token = self.take();
        if token.kind != Kind::String {
            return self.unexpected(token, "place of a quoted template name");
        }
        let name = literal::string(token.span.of(self.source))
            .or_else(|why| self.fail(token.span, why))?;
        Ok((name, token.span))
    }

    fn invocation(&mut self) -> Result<Node, Error> {
        let opener = self.take();
        let keyword = opener.span.of(self.source);
        let (name, span) = self.template_name()?;
        if keyword == "template" && self.peek(0).kind == Kind::Close {
            self.take();
            return Ok(Node::Template {
                span,
                name,
                argument: None,
            });
        }
        let argument = Some(self.pipeline(keyword, Kind::Close)?);
        if keyword == "block" {
            let body = self.separate_body(opener)?;
            self.define(name.clone(), span, body)?;
        }
        Ok(Node::Template {
            span,
            name,
            argument,
        })
    }

    fn definition(&mut self) -> Result<(), Error> {
        let opener = self.take();
        let (name, span) = self.template_name()?;
        self.close("define")?;
        let body = self.separate_body(opener)?;
        self.define(name, span, body)
    }

    /// Reads a body that sees none of the variables and loops around it.
    fn separate_body(&mut self, opener: Token) -> Result<Vec<Node>, Error> {
        let outer_variables = mem::replace(&mut self.variables, vec!["$"]);
        let was_in_range = mem::replace(&mut self.in_range, false);
        let body = self.last_body(opener);
        self.variables = outer_variables;
        self.in_range = was_in_range;
        body
    }

    /// A blank definition gives way to any other of the same name.
    fn define(&mut self, name: Vec<u8>, span: Span, body: Vec<Node>) -> Result<(), Error> {
        let is_blank = |nodes: &[Node]| {
            nodes.iter().all(
                |node| matches!(node, Node::Text(text) if text.of(self.source).trim().is_empty()),
            )
        };
        if self
            .definitions
            .get(&name)
            .is_none_or(|earlier| is_blank(earlier))
        {
            self.definitions.insert(name, body);
        } else if !is_blank(&body) {
            return self.fail(
                span,
                format!("multiple definition of template \"{}\"", excerpt(name)),
            );
        }
        Ok(())
    }
}
