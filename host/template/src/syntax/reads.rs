//! Which parts of its data a template can reach, told from its source.

use super::{Node, Operand, Pipeline, Term, Tree};

/// Data enters only through the dot and `$`, so what other variables and functions see was counted where it entered.
/// Every dot is taken for the outermost, which errs on the side of yes.
pub(crate) fn may_read(tree: &Tree, path: &[&str]) -> bool {
    let search = Search { source: &tree.source, path };
    tree.definitions.values().any(|nodes| search.nodes(nodes))
}

struct Search<'a> {
    source: &'a str,
    path: &'a [&'a str],
}

impl Search<'_> {
    fn nodes(&self, nodes: &[Node]) -> bool {
        nodes.iter().any(|node| match node {
            Node::Text(_) | Node::Break | Node::Continue => false,
            Node::Action(pipeline) => self.pipeline(pipeline),
            Node::Choice { arms, otherwise, .. } => {
                arms.iter().any(|(condition, body)| self.pipeline(condition) || self.nodes(body))
                    || self.nodes(otherwise)
            }
            Node::Range { over, body, otherwise } => self.pipeline(over) || self.nodes(body) || self.nodes(otherwise),
            Node::Template { argument, .. } => argument.iter().any(|argument| self.pipeline(argument)),
        })
    }

    fn pipeline(&self, pipeline: &Pipeline) -> bool {
        let mut operands = pipeline.commands.iter().flat_map(|it| [&it.head].into_iter().chain(&it.arguments));
        operands.any(|operand| self.operand(operand))
    }

    fn operand(&self, operand: &Operand) -> bool {
        let is_on_path = || operand.fields.iter().zip(self.path).all(|(field, key)| field.of(self.source) == *key);
        match &operand.term {
            Term::Dot => is_on_path(),
            Term::Variable(name) => name.of(self.source) == "$" && is_on_path(),
            Term::Group(pipeline) => self.pipeline(pipeline),
            Term::Function(_) | Term::Nil | Term::Bool(_) | Term::Number(_) | Term::Text(_) => false,
        }
    }
}
