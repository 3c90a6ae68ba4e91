//! Types an expression against a schema and estimates its cost, as Kubernetes does on admission.

use super::syntax::{Access, Call, Comprehension, ComprehensionKind, Expr, Item, spelling};
use super::types::{Type, escape, max_size, type_constant, unescape};
use super::{conditions, convert, estimate, signatures, strings};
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
    /// The most bytes or items that each of its items can have.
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

    /// A value that `node` describes, and whose size the schema therefore bounds.
    fn from_schema(of_type: Type<'a>, cost: u64, node: Option<&'a Node>) -> Self {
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
    let this = Typed::from_schema(self_type, 1, Some(node));
    let mut checker = Checker {
        variables: vec![("self", this.clone()), ("oldSelf", this)],
        in_format: false,
        has_condition_methods: false,
    };
    checker.check(expr)
}

/// Checks an expression of a health check, which sees `machine` and `node`.
pub(crate) fn check_health_expression(expr: &Expr) -> Checked<'_> {
    let mut variables = Vec::new();
    for (name, of_type) in conditions::VARIABLES {
        variables.push((name, Typed::new(Type::Named(of_type), 1, 1)));
    }
    let mut checker = Checker {
        variables,
        in_format: false,
        has_condition_methods: true,
    };
    checker.check(expr)
}

struct Checker<'a> {
    variables: Vec<(&'a str, Typed<'a>)>,
    /// Literals may mix types anywhere in the arguments of `format()`.
    in_format: bool,
    has_condition_methods: bool,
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
            Expr::Comprehension(comprehension) => self.comprehension(comprehension),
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
        let mut common = Type::UNDECIDED;
        let mut cost = 0u64;
        for (item, optional) in items {
            let typed = self.check(item)?;
            cost = cost.saturating_add(typed.cost);
            let of_type = if optional {
                inner_type(&typed.of_type)?
            } else {
                typed.of_type
            };
            // In a literal, Kubernetes does not let `dyn` mix with other types as it does elsewhere.
            let is_undecided = matches!(common, Type::Variable(_));
            let only_one_is_dyn = matches!(common, Type::Dyn) != matches!(of_type, Type::Dyn);
            common = match common.join(&of_type) {
                Some(joined) if is_undecided || !only_one_is_dyn => joined,
                _ if self.in_format => Type::Dyn,
                _ => {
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
            let typed = match arg {
                Expr::List(items) if call.name == "format" => {
                    self.format_arguments(&call.args[0], items)?
                }
                _ => self.check(arg)?,
            };
            args.push(typed);
        }
        if self.has_condition_methods && conditions::is_method(call) {
            conditions::check(call, &args)?;
            return Ok(Typed::new(Type::BOOL, 1, 1));
        }
        check_literal_arguments(call)?;
        resolve(call, &args)
    }

    /// The list given to `format()` may mix types, but each must suit its clause.
    fn format_arguments(&mut self, template: &Expr, items: &'a [Item]) -> Checked<'a> {
        let was_in_format = self.in_format;
        self.in_format = true;
        let mut values = Vec::new();
        for item in items {
            values.push(self.check(&item.value)?);
        }
        self.in_format = was_in_format;
        if let Expr::Text(template) = template {
            check_format_clauses(template.source(), &values)?;
        }
        let cost = total(values.iter().map(|value| value.cost)).saturating_add(10);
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

    fn comprehension(&mut self, comprehension: &'a Comprehension) -> Checked<'a> {
        let range = self.check(&comprehension.range)?;
        let (key, value) = loop_variables(&range, comprehension.kind)?;
        let outer = self.variables.len();
        match comprehension.variables.as_slice() {
            [name] if range.of_type.is("map") => self.variables.push((name, key.clone())),
            [name] => self.variables.push((name, value)),
            names => {
                self.variables.push((&names[0], key.clone()));
                self.variables.push((&names[1], value));
            }
        }
        let filter_cost = match &comprehension.filter {
            Some(filter) => self.condition(filter)?.cost,
            None => 0,
        };
        let body = match comprehension.kind {
            ComprehensionKind::All | ComprehensionKind::Exists | ComprehensionKind::ExistsOne => {
                self.condition(&comprehension.body)?
            }
            _ => self.check(&comprehension.body)?,
        };
        self.variables.truncate(outer);

        // The overhead is that of the fold which the macro stands for.
        let (of_type, overhead, size) = match comprehension.kind {
            ComprehensionKind::All => (Type::BOOL, 3, 1),
            ComprehensionKind::Exists => (Type::BOOL, 4, 1),
            ComprehensionKind::ExistsOne => (Type::BOOL, 2, 1),
            ComprehensionKind::ToList => (Type::list(body.of_type), 12, range.size),
            ComprehensionKind::ToMap => (Type::map(key.of_type, body.of_type), 2, range.size),
            ComprehensionKind::ToEntries => (body.of_type, 2, range.size),
            ComprehensionKind::SortBy => (range.of_type, 12, 1),
            ComprehensionKind::OptMap => (Type::optional(body.of_type), 0, 1),
            ComprehensionKind::OptFlatMap => (Type::optional(inner_type(&body.of_type)?), 0, 1),
        };
        let iterations = if comprehension.kind.is_over_optional() {
            1
        } else {
            range.size
        };
        let iteration_cost = total([filter_cost, body.cost, overhead]);
        let cost = total([range.cost, 1, iterations.saturating_mul(iteration_cost)]);
        Ok(Typed {
            item_size: estimate::UNBOUNDED,
            ..Typed::new(of_type, cost, size)
        })
    }
}

fn check_format_clauses(template: &str, values: &[Typed<'_>]) -> Result<(), String> {
    let (clauses, _) = strings::clauses(template)?;
    if clauses.len() != values.len() {
        return Err(format!(
            "format() has {} clauses and {} values",
            clauses.len(),
            values.len()
        ));
    }
    for (clause, value) in clauses.iter().zip(values) {
        let of_type = &value.of_type;
        let suitable = match clause.verb {
            'd' | 'o' => "int uint",
            'b' => "int uint bool",
            'x' | 'X' => "int uint string bytes",
            'e' | 'f' => "double string",
            _ => "int uint double bool string bytes duration timestamp list map null type",
        };
        if !of_type.is_unknown() && !suitable.split(' ').any(|name| of_type.is(name)) {
            return Err(format!(
                "%{} in format() does not take {of_type}",
                clause.verb
            ));
        }
    }
    Ok(())
}

fn total(costs: impl IntoIterator<Item = u64>) -> u64 {
    costs.into_iter().fold(0, u64::saturating_add)
}

/// The type inside an optional.
fn inner_type<'a>(optional: &Type<'a>) -> Result<Type<'a>, String> {
    match optional.parameters("optional") {
        [inner] => Ok(inner.clone()),
        _ if optional.is_unknown() => Ok(Type::Dyn),
        _ => Err(format!("an optional is needed, not {optional}")),
    }
}

/// The index or key, and the value, that a comprehension binds for each item of `range`.
fn loop_variables<'a>(
    range: &Typed<'a>,
    kind: ComprehensionKind,
) -> Result<(Typed<'a>, Typed<'a>), String> {
    let range_type = &range.of_type;
    let (key_type, value_type) = if kind.is_over_optional() {
        (Type::INT, inner_type(range_type)?)
    } else if let [item] = range_type.parameters("list") {
        (Type::INT, item.clone())
    } else if let [key, value] = range_type.parameters("map") {
        (key.clone(), value.clone())
    } else if range_type.is_unknown() {
        (Type::Dyn, Type::Dyn)
    } else {
        return Err(format!("a macro needs a list or a map, not {range_type}"));
    };
    let key = Typed::new(key_type, 1, 0);
    let value = Typed::from_schema(value_type, 1, range.item_node());
    Ok((key, value))
}

fn select<'a>(operand: &Typed<'a>, field: &str, access: Access) -> Checked<'a> {
    let holder = match operand.of_type.parameters("optional") {
        [inner] => inner,
        _ => &operand.of_type,
    };
    let mut node = None;
    let of_type = if let Type::Object(object) = holder {
        let Some(property) = object.properties.get(unescape(field).as_ref()) else {
            return Err(no_such_field(object, field));
        };
        // The schema bounds the size only of values that are reached directly from `self` or `oldSelf`.
        if operand.node.is_some() {
            node = Some(property.as_ref());
        }
        Type::of(property).ok_or_else(|| {
            format!(
                "rules cannot see the field {}, which has no type",
                quote(field)
            )
        })?
    } else if let [_, value] = holder.parameters("map") {
        value.clone()
    } else if holder.is_unknown() {
        Type::Dyn
    } else {
        return Err(format!(
            "{holder} has no fields, so none named {}",
            quote(field)
        ));
    };
    Ok(match access {
        Access::Test => Typed::new(Type::BOOL, operand.cost, 1),
        Access::Plain if !operand.of_type.is("optional") => {
            Typed::from_schema(of_type, operand.cost.saturating_add(1), node)
        }
        _ => Typed::new(Type::optional(of_type), operand.cost, 1),
    })
}

fn no_such_field(object: &Node, field: &str) -> String {
    let names: Vec<_> = object.properties.keys().map(|name| escape(name)).collect();
    // People write `a_b` for the field `a-b`, which a rule must spell `a__dash__b`.
    let escaped = names
        .iter()
        .find(|name| unescape(name).replace(['-', '.', '/'], "_") == field);
    let meant = escaped.map_or(field, String::as_str);
    let hint = suggestion(meant, names.iter().map(String::as_str));
    format!("the schema has no field {}{hint}", quote(field))
}

/// Finds the overload that fits the arguments, and adds the cost of the call to theirs.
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
        let not_bool = types
            .iter()
            .find(|operand| operand.join(&Type::BOOL).is_none());
        types = vec![not_bool.unwrap_or(&types[0]), &Type::BOOL];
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
        ("_[_]", [holder, _]) => Typed::from_schema(of_type, cost, holder.item_node()),
        _ => Typed::new(of_type, cost, size),
    })
}

fn check_literal_arguments(call: &Call) -> Result<(), String> {
    if let Some(pattern) = call.pattern()
        && let Err(error) = pattern.regex()
    {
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
