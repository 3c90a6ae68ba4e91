//! Types an expression against a schema and estimates its cost, as Kubernetes does on admission.

use super::syntax::{Access, Call, Expr, Item, Loop, LoopKind, spelling};
use super::types::{Type, escape, max_size, type_constant, unescape};
use super::{convert, estimate, signatures, strings};
use crate::node::Node;
use crate::wording::{quote, suggestion};

/// Macros can double a type at each step.
const MAX_TYPE_COMPLEXITY: usize = 130;

/// What is known of an expression before it runs.
#[derive(Clone)]
pub(crate) struct Typed<'a> {
    pub(crate) of_type: Type<'a>,
    /// The worst-case cost of computing it.
    pub(crate) cost: u64,
    /// The most bytes or items that it can have.
    pub(super) size: u64,
    /// The same for each of its items.
    pub(super) item_size: u64,
    /// Its schema, if it is a part of `self` or `oldSelf`.
    node: Option<&'a Node>,
}

impl<'a> Typed<'a> {
    fn new(of_type: Type<'a>, cost: u64, size: u64) -> Self {
        Self {
            of_type,
            cost,
            size,
            item_size: 1,
            node: None,
        }
    }

    fn part(of_type: Type<'a>, cost: u64, node: Option<&'a Node>) -> Self {
        let item_size = node
            .and_then(|node| node.items.as_deref())
            .map_or(1, max_size);
        Self {
            of_type,
            cost,
            size: node.map_or(1, max_size),
            item_size,
            node,
        }
    }

    fn item_node(&self) -> Option<&'a Node> {
        self.node
            .and_then(|node| node.items.as_deref().or(node.values()))
    }
}

type Checked<'a> = Result<Typed<'a>, String>;

/// Checks a rule whose `self` and `oldSelf` are values of `node`.
pub(crate) fn check<'a>(expr: &'a Expr, node: &'a Node, self_type: Type<'a>) -> Checked<'a> {
    let this = Typed::part(self_type, 1, Some(node));
    Checker {
        variables: vec![("self", this.clone()), ("oldSelf", this)],
        in_format: false,
    }
    .check(expr)
}

struct Checker<'a> {
    variables: Vec<(&'a str, Typed<'a>)>,
    /// Literals may mix types anywhere in the arguments of `format()`.
    in_format: bool,
}

impl<'a> Checker<'a> {
    fn check(&mut self, expr: &'a Expr) -> Checked<'a> {
        let literal = |name, size: usize| Ok(Typed::new(Type::Named(name), 0, size as u64));
        let typed = match expr {
            Expr::Null => literal("null", 1),
            Expr::Bool(_) => literal("bool", 1),
            Expr::Int(_) => literal("int", 1),
            Expr::Uint(_) => literal("uint", 1),
            Expr::Double(_) => literal("double", 1),
            Expr::Text(text) => literal("string", text.source().chars().count()),
            Expr::Bytes(bytes) => literal("bytes", bytes.len()),
            Expr::Name(name) => self.variable(name),
            Expr::Select(operand, field, access) => select(&self.check(operand)?, field, *access),
            Expr::Call(call) => self.call(call),
            Expr::List(items) => self.list(items),
            Expr::Map(entries) => self.map(entries),
            Expr::Loop(each) => self.check_loop(each),
        }?;
        if typed.of_type.complexity() > MAX_TYPE_COMPLEXITY {
            return Err(format!(
                "a type has more than the limit of {MAX_TYPE_COMPLEXITY} parts"
            ));
        }
        Ok(typed)
    }

    fn variable(&self, name: &str) -> Checked<'a> {
        match self.variables.iter().rfind(|(bound, _)| *bound == name) {
            Some((_, typed)) => Ok(typed.clone()),
            None if type_constant(name).is_some() => Ok(Typed::new(Type::Named("type"), 1, 1)),
            None => {
                let hint = suggestion(name, self.variables.iter().map(|(bound, _)| *bound));
                Err(format!("{} is not defined{hint}", quote(name)))
            }
        }
    }

    /// The common type and total cost of a literal's items, which must all have one type.
    fn items(
        &mut self,
        items: impl Iterator<Item = (&'a Expr, bool)>,
    ) -> Result<(Type<'a>, u64), String> {
        let (mut common, mut cost) = (Type::UNDECIDED, 0u64);
        for (item, optional) in items {
            let typed = self.check(item)?;
            cost = cost.saturating_add(typed.cost);
            let of_type = if optional {
                present(&typed.of_type)?
            } else {
                typed.of_type
            };
            let one_is_dyn = matches!(common, Type::Dyn) != matches!(of_type, Type::Dyn)
                && !matches!(common, Type::Variable(_));
            common = match common.join(&of_type).filter(|_| !one_is_dyn) {
                Some(joined) => joined,
                None if self.in_format => Type::Dyn,
                None => {
                    return Err(format!(
                        "a list or map literal mixes {common} and {of_type}"
                    ));
                }
            };
        }
        Ok((common, cost))
    }

    fn list(&mut self, items: &'a [Item]) -> Checked<'a> {
        let (item, cost) = self.items(items.iter().map(|item| (&item.value, item.optional)))?;
        let list = Typed::new(
            Type::list(item),
            cost.saturating_add(10),
            items.len() as u64,
        );
        Ok(Typed {
            item_size: estimate::UNBOUNDED,
            ..list
        })
    }

    fn map(&mut self, entries: &'a [(Expr, Item)]) -> Checked<'a> {
        let (key, key_cost) = self.items(entries.iter().map(|(key, _)| (key, false)))?;
        let (value, value_cost) =
            self.items(entries.iter().map(|(_, item)| (&item.value, item.optional)))?;
        Ok(Typed::new(
            Type::map(key, value),
            total([key_cost, value_cost, 30]),
            entries.len() as u64,
        ))
    }

    fn call(&mut self, call: &'a Call) -> Checked<'a> {
        let mut args = Vec::new();
        for arg in &call.args {
            args.push(match arg {
                Expr::List(items) if call.name == "format" => {
                    self.format_arguments(&call.args[0], items)?
                }
                _ => self.check(arg)?,
            });
        }
        check_literal_arguments(call)?;
        resolve(call, &args)
    }

    /// The list given to `format()` may mix types, but each must suit its clause.
    fn format_arguments(&mut self, template: &Expr, items: &'a [Item]) -> Checked<'a> {
        let outer = std::mem::replace(&mut self.in_format, true);
        let values = items
            .iter()
            .map(|item| self.check(&item.value))
            .collect::<Result<Vec<_>, _>>()?;
        self.in_format = outer;
        if let Expr::Text(template) = template {
            let (clauses, _) = strings::clauses(template.source())?;
            if clauses.len() != values.len() {
                return Err(format!(
                    "format() has {} clauses and {} values",
                    clauses.len(),
                    values.len()
                ));
            }
            for (clause, Typed { of_type, .. }) in clauses.iter().zip(&values) {
                let suitable = match clause.verb {
                    'd' | 'o' => "int uint",
                    'b' => "int uint bool",
                    'x' | 'X' => "int uint string bytes",
                    'e' | 'f' => "double string",
                    _ => "int uint double bool string bytes duration timestamp list map null type",
                };
                if !matches!(of_type, Type::Dyn | Type::Variable(_))
                    && !suitable.split(' ').any(|name| of_type.is(name))
                {
                    return Err(format!(
                        "%{} in format() does not take {of_type}",
                        clause.verb
                    ));
                }
            }
        }
        let cost = total(values.iter().map(|value| value.cost).chain([10]));
        Ok(Typed::new(Type::list(Type::Dyn), cost, values.len() as u64))
    }

    fn condition(&mut self, expr: &'a Expr) -> Checked<'a> {
        let typed = self.check(expr)?;
        match typed.of_type.join(&Type::BOOL) {
            Some(_) => Ok(typed),
            None => Err(format!(
                "a macro's condition must be bool, not {}",
                typed.of_type
            )),
        }
    }

    fn check_loop(&mut self, each: &'a Loop) -> Checked<'a> {
        let range = self.check(&each.range)?;
        let (key, value) = loop_variables(&range, each.kind)?;
        let single = if range.of_type.is("map") {
            &key
        } else {
            &value
        };
        let bound = if each.variables.len() == 1 {
            [single; 2]
        } else {
            [&key, &value]
        };
        let outer = self.variables.len();
        self.variables.extend(
            each.variables
                .iter()
                .map(String::as_str)
                .zip(bound.map(Typed::clone)),
        );
        let filter_cost = match &each.filter {
            Some(filter) => self.condition(filter)?.cost,
            None => 0,
        };
        let body = match each.kind {
            LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne => self.condition(&each.body)?,
            _ => self.check(&each.body)?,
        };
        self.variables.truncate(outer);

        // The overhead is that of the fold which the macro stands for.
        let (of_type, overhead, size) = match each.kind {
            LoopKind::All => (Type::BOOL, 3, 1),
            LoopKind::Exists => (Type::BOOL, 4, 1),
            LoopKind::ExistsOne => (Type::BOOL, 2, 1),
            LoopKind::ToList => (Type::list(body.of_type), 12, range.size),
            LoopKind::ToMap => (Type::map(key.of_type, body.of_type), 2, range.size),
            LoopKind::ToEntries => (body.of_type, 2, range.size),
            LoopKind::SortBy => (range.of_type, 12, 1),
            LoopKind::OptMap => (Type::optional(body.of_type), 0, 1),
            LoopKind::OptFlatMap => (Type::optional(present(&body.of_type)?), 0, 1),
        };
        let turns = if matches!(each.kind, LoopKind::OptMap | LoopKind::OptFlatMap) {
            1
        } else {
            range.size
        };
        let cost = total([
            range.cost,
            1,
            turns.saturating_mul(total([filter_cost, body.cost, overhead])),
        ]);
        Ok(Typed {
            item_size: estimate::UNBOUNDED,
            ..Typed::new(of_type, cost, size)
        })
    }
}

fn total(costs: impl IntoIterator<Item = u64>) -> u64 {
    costs.into_iter().fold(0, u64::saturating_add)
}

/// The type inside an optional.
fn present<'a>(optional: &Type<'a>) -> Result<Type<'a>, String> {
    match (optional, optional.parameters("optional")) {
        (_, [inner]) => Ok(inner.clone()),
        (Type::Dyn | Type::Variable(_), _) => Ok(Type::Dyn),
        _ => Err(format!("an optional is needed, not {optional}")),
    }
}

fn loop_variables<'a>(range: &Typed<'a>, kind: LoopKind) -> Result<(Typed<'a>, Typed<'a>), String> {
    let (key, value) = match (
        &range.of_type,
        range.of_type.parameters("list"),
        range.of_type.parameters("map"),
    ) {
        (optional, ..) if matches!(kind, LoopKind::OptMap | LoopKind::OptFlatMap) => {
            (Type::INT, present(optional)?)
        }
        (_, [item], _) => (Type::INT, item.clone()),
        (_, _, [key, value]) => (key.clone(), value.clone()),
        (Type::Dyn | Type::Variable(_), ..) => (Type::Dyn, Type::Dyn),
        (other, ..) => return Err(format!("a macro needs a list or a map, not {other}")),
    };
    Ok((
        Typed::new(key, 1, 0),
        Typed::part(value, 1, range.item_node()),
    ))
}

fn select<'a>(operand: &Typed<'a>, field: &str, access: Access) -> Checked<'a> {
    let holder = operand
        .of_type
        .parameters("optional")
        .first()
        .unwrap_or(&operand.of_type);
    let (of_type, node) = match (holder, holder.parameters("map")) {
        (Type::Object(object), _) => {
            let node = object
                .properties
                .get(unescape(field).as_ref())
                .ok_or_else(|| {
                    let names: Vec<_> = object.properties.keys().map(|name| escape(name)).collect();
                    let respelt = names
                        .iter()
                        .find(|name| unescape(name).replace(['-', '.', '/'], "_") == field);
                    let hint = suggestion(
                        respelt.map_or(field, String::as_str),
                        names.iter().map(String::as_str),
                    );
                    format!("the schema has no field {}{hint}", quote(field))
                })?;
            let of_type = Type::of(node).ok_or_else(|| {
                format!(
                    "rules cannot see the field {}, which has no type",
                    quote(field)
                )
            })?;
            (of_type, Some(node.as_ref()))
        }
        (_, [_, value]) => (value.clone(), None),
        (Type::Dyn | Type::Variable(_), _) => (Type::Dyn, None),
        (other, _) => {
            return Err(format!(
                "{other} has no fields, so none named {}",
                quote(field)
            ));
        }
    };
    let cost = operand.cost.saturating_add(1);
    Ok(match access {
        Access::Test => Typed::new(Type::BOOL, operand.cost, 1),
        Access::Plain if !operand.of_type.is("optional") => {
            Typed::part(of_type, cost, node.filter(|_| operand.node.is_some()))
        }
        _ => Typed::new(Type::optional(of_type), operand.cost, 1),
    })
}

fn resolve<'a>(call: &Call, args: &[Typed<'a>]) -> Checked<'a> {
    let name = call.name.as_str();
    if !signatures::is_declared(name) {
        let macros = ["all", "exists", "exists_one", "filter", "has", "map"];
        return Err(format!(
            "there is no function {}{}",
            quote(name),
            suggestion(name, signatures::names().chain(macros))
        ));
    }
    let mut types: Vec<_> = args.iter().map(|arg| &arg.of_type).collect();
    if matches!(name, "_&&_" | "_||_") {
        // A chain is typed as one operation, on its first operand that is not a bool.
        let odd = types
            .iter()
            .find(|operand| operand.join(&Type::BOOL).is_none());
        types = vec![odd.unwrap_or(&types[0]), &Type::BOOL];
    }
    let of_type = signatures::result(name, call.is_method, &types).ok_or_else(|| {
        let types: Vec<_> = types.iter().map(ToString::to_string).collect();
        format!("{} does not take ({})", spelling(name), types.join(", "))
    })?;
    let (own_cost, size) = estimate::call(name, args);
    let cost = match (name, args) {
        ("_?_:_", [condition, then, otherwise]) => {
            total([condition.cost, then.cost.max(otherwise.cost)])
        }
        _ => total(args.iter().map(|arg| arg.cost).chain([own_cost])),
    };
    Ok(match (name, args) {
        ("_[_]", [holder, _]) => Typed::part(of_type, cost, holder.item_node()),
        _ => Typed::new(of_type, cost, size),
    })
}

fn check_literal_arguments(call: &Call) -> Result<(), String> {
    if let Some((pattern, Err(error))) = call.pattern().map(|pattern| (pattern, pattern.regex())) {
        return Err(format!(
            "{} is not a valid regular expression: {error}",
            quote(pattern.source())
        ));
    }
    match (call.name.as_str(), call.args.as_slice()) {
        ("duration", [Expr::Text(text)]) if capi_go::duration::parse(text.source()).is_none() => {
            Err(format!("{} is not a duration", quote(text.source())))
        }
        ("timestamp", [Expr::Text(text)]) if convert::timestamp(text.source()).is_none() => {
            Err(format!("{} is not a timestamp", quote(text.source())))
        }
        _ => Ok(()),
    }
}
