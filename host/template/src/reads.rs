//! Which fields of its data a template names, found without running it.

use std::collections::{BTreeSet, HashMap};

use crate::syntax::{Command, Node, Operand, Pipeline, Term, Tree};

/// With one of these a template can make a key that its data lacks.
const MAP_WRITERS: [&str; 5] = [
    "set",
    "merge",
    "mustMerge",
    "mergeOverwrite",
    "mustMergeOverwrite",
];
const LOOK_UPS: [&str; 3] = ["index", "get", "hasKey"];

/// Keys from the top of the data. `None` stands for a value that is computed.
type Path = Option<Vec<String>>;

pub(crate) fn reads(tree: &Tree) -> Vec<Vec<String>> {
    let mut walk = Walk::over(tree);
    if walk.is_unsure {
        return Vec::new();
    }
    walk.found.retain(|path| !path.is_empty());
    walk.found.sort();
    walk.found.dedup();
    walk.found
}

/// A template can reach a key only by naming it, or by taking the whole data as a value, which is an empty path.
pub(crate) fn top_level_keys(tree: &Tree) -> Option<BTreeSet<String>> {
    let walk = Walk::over(tree);
    let is_dollar_reassigned = walk.variables["$"].is_none();
    if is_dollar_reassigned {
        return None;
    }
    let first_keys = walk.found.into_iter().map(|path| path.into_iter().next());
    first_keys.collect()
}

struct Walk<'a> {
    source: &'a str,
    variables: HashMap<&'a str, Path>,
    found: Vec<Vec<String>>,
    /// The template calls one of [`MAP_WRITERS`], so a path that it names need not be in the data.
    is_unsure: bool,
}

impl<'a> Walk<'a> {
    fn over(tree: &'a Tree) -> Self {
        let mut walk = Self {
            source: &tree.source,
            variables: HashMap::from([("$", Some(Vec::new()))]),
            found: Vec::new(),
            is_unsure: false,
        };
        if let Some(main) = tree.definitions.get(tree.main) {
            walk.nodes(main, &Some(Vec::new()));
        }
        walk
    }

    fn nodes(&mut self, nodes: &[Node], dot: &Path) {
        for node in nodes {
            match node {
                Node::Action(pipeline)
                | Node::Template {
                    argument: Some(pipeline),
                    ..
                } => {
                    self.pipeline(pipeline, dot);
                }
                Node::Choice {
                    sets_dot,
                    arms,
                    otherwise,
                } => {
                    for (condition, body) in arms {
                        let value = self.pipeline(condition, dot);
                        self.nodes(body, if *sets_dot { &value } else { dot });
                    }
                    self.nodes(otherwise, dot);
                }
                Node::Range {
                    over,
                    body,
                    otherwise,
                } => {
                    self.pipeline(over, dot);
                    for target in &over.targets {
                        self.variables.insert(target.of(self.source), None);
                    }
                    self.nodes(body, &None);
                    self.nodes(otherwise, dot);
                }
                Node::Text(_) | Node::Template { .. } | Node::Break | Node::Continue => {}
            }
        }
    }

    fn pipeline(&mut self, pipeline: &Pipeline, dot: &Path) -> Path {
        let mut value = None;
        for command in &pipeline.commands {
            value = self.command(command, dot);
        }
        // Whatever comes out of a pipe has been computed.
        if pipeline.commands.len() > 1 {
            value = None;
        }
        for target in &pipeline.targets {
            // A name that is given a second value may hold either.
            self.variables
                .entry(target.of(self.source))
                .and_modify(|known| *known = None)
                .or_insert(value.clone());
        }
        value
    }

    fn command(&mut self, command: &Command, dot: &Path) -> Path {
        let head = self.operand(&command.head, dot);
        let arguments: Vec<Path> = command
            .arguments
            .iter()
            .map(|argument| self.operand(argument, dot))
            .collect();
        let function = command.head.span.of(self.source);
        if !LOOK_UPS.contains(&function) {
            return if arguments.is_empty() { head } else { None };
        }
        let mut path = arguments.into_iter().next()??;
        for key in &command.arguments[1..] {
            let Term::Text(key) = &key.term else {
                return None;
            };
            path.push(String::from_utf8_lossy(key).into_owned());
            self.found.push(path.clone());
        }
        if function == "hasKey" {
            None
        } else {
            Some(path)
        }
    }

    fn operand(&mut self, operand: &Operand, dot: &Path) -> Path {
        let mut path = match &operand.term {
            Term::Dot => dot.clone(),
            Term::Variable(name) => self.variables.get(name.of(self.source)).cloned().flatten(),
            Term::Group(pipeline) => self.pipeline(pipeline, dot),
            Term::Function(_) => {
                self.is_unsure |= MAP_WRITERS.contains(&operand.span.of(self.source));
                None
            }
            Term::Nil | Term::Bool(_) | Term::Number(_) | Term::Text(_) => None,
        }?;
        path.extend(
            operand
                .fields
                .iter()
                .map(|field| field.of(self.source).trim_start_matches('.').to_owned()),
        );
        self.found.push(path.clone());
        Some(path)
    }
}
