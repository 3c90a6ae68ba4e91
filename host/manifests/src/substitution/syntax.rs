//! The grammar of `${VAR}` and its operators.

/// Real templates nest two or three references.
const MAX_DEPTH: usize = 32;

/// In a pattern or a replacement, each of these stands for its second character.
const ESCAPES_IN_REPLACEMENT: &[&str] = &["$$", "\\/", "\\\\"];

pub(super) enum Piece<'a> {
    Text(String),
    Reference(Reference<'a>),
}

pub(crate) struct Reference<'a> {
    /// From `${` to `}`.
    pub(super) written: &'a str,
    pub(crate) name: &'a str,
    /// Such as `:=` or `//`. It is empty for a bare variable, and `#` without arguments for a length.
    pub(super) operator: &'a str,
    pub(super) arguments: Vec<Piece<'a>>,
}

impl Reference<'_> {
    pub(crate) fn has_arguments(&self) -> bool {
        !self.arguments.is_empty()
    }

    pub(crate) fn has_default(&self) -> bool {
        DEFAULT_OPERATORS.contains(&self.operator)
    }
}

/// Unlike in a shell, they all give the default if the value is empty.
pub(super) const DEFAULT_OPERATORS: [&str; 5] = [":=", ":-", ":?", ":+", "="];

#[derive(Debug, thiserror::Error)]
#[error(
    "this ${{ starts no valid variable, such as ${{NAME}} or ${{NAME:=default}}; write $${{ to keep it as text"
)]
pub(crate) struct SyntaxError {
    /// The byte at which the outermost reference starts.
    pub(crate) offset: usize,
}

pub(super) fn parse(text: &str) -> Result<Vec<Piece<'_>>, SyntaxError> {
    let mut parser = Parser { rest: text };
    let mut pieces = Vec::new();
    while !parser.rest.is_empty() {
        let offset = text.len() - parser.rest.len();
        let piece = parser.piece(&[], &["$$"], 0);
        pieces.push(piece.ok_or(SyntaxError { offset })?);
    }
    Ok(pieces)
}

pub(super) fn leading_name(text: &str) -> &str {
    let end = text.find(|it: char| !it.is_alphanumeric() && it != '_');
    &text[..end.unwrap_or(text.len())]
}

/// Its methods return `None` for what is malformed.
struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    /// One reference, or some text up to the next reference or one of `ends`.
    fn piece(&mut self, ends: &[char], escapes: &[&str], depth: usize) -> Option<Piece<'a>> {
        if self.rest.starts_with("${") {
            return self.reference(depth).map(Piece::Reference);
        }
        let mut text = String::new();
        loop {
            let special = self
                .rest
                .find(|it| it == '$' || it == '\\' || ends.contains(&it));
            text += self.take(special.unwrap_or(self.rest.len()));
            if self.rest.is_empty() || self.rest.starts_with(ends) || self.rest.starts_with("${") {
                break;
            }
            match self.take_any(escapes.iter().copied()) {
                Some(escape) => text += &escape[1..],
                None => text += self.take(1),
            }
        }
        (!text.is_empty()).then_some(Piece::Text(text))
    }

    fn reference(&mut self, depth: usize) -> Option<Reference<'a>> {
        if depth == MAX_DEPTH {
            return None;
        }
        let start = self.rest;
        self.take("${".len());
        let length_operator = self.take_any(["#"]);
        let name = self.take(leading_name(self.rest).len());
        if name.is_empty() {
            return None;
        }
        let (operator, arguments) = match length_operator {
            Some(operator) => (operator, Vec::new()),
            None => self.operation(depth + 1)?,
        };
        self.take_any(["}"])?;
        Some(Reference {
            written: &start[..start.len() - self.rest.len()],
            name,
            operator,
            arguments,
        })
    }

    /// What follows the name. Only a default may mix text and references in one argument.
    fn operation(&mut self, depth: usize) -> Option<(&'a str, Vec<Piece<'a>>)> {
        let mut arguments = Vec::new();
        if let Some(operator) = self.take_any(DEFAULT_OPERATORS) {
            while !self.rest.starts_with('}') {
                arguments.push(self.piece(&['}'], &[], depth)?);
            }
            return Some((operator, arguments));
        }
        if let Some(operator) = self.take_any([":"]) {
            arguments.push(self.piece(&[':', '}'], &[], depth)?);
            if self.skip_all(':') {
                arguments.push(self.piece(&['}'], &[], depth)?);
            }
            return Some((operator, arguments));
        }
        if let Some(operator) = self.take_any(["//", "/#", "/%", "/"]) {
            arguments.push(self.piece(&['/'], ESCAPES_IN_REPLACEMENT, depth)?);
            if !self.skip_all('/') {
                return None;
            }
            if !self.rest.starts_with('}') {
                arguments.push(self.piece(&['}'], ESCAPES_IN_REPLACEMENT, depth)?);
            }
            return Some((operator, arguments));
        }
        if let Some(operator) = self.take_any(["##", "#", "%%", "%"]) {
            arguments.push(self.piece(&['}'], &[], depth)?);
            return Some((operator, arguments));
        }
        let operator = self.take_any([",,", "^^", ",^", "^,", ",", "^"]);
        Some((operator.unwrap_or_default(), arguments))
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        taken
    }

    /// Takes the first of the tokens that comes next.
    fn take_any<'t>(&mut self, tokens: impl IntoIterator<Item = &'t str>) -> Option<&'a str> {
        let token = tokens.into_iter().find(|it| self.rest.starts_with(it))?;
        Some(self.take(token.len()))
    }

    /// Returns whether there was any.
    fn skip_all(&mut self, separator: char) -> bool {
        let has_any = self.rest.starts_with(separator);
        self.rest = self.rest.trim_start_matches(separator);
        has_any
    }
}
