//! Structural schemas: defaults, validation and CEL rules.
//!
//! # Data model
//!
//! - A [`Schema`] is a tree of nodes, read once from the `openAPIV3Schema` of a ClusterClass variable or of a CRD
//!   version.
//! - A *node* holds the keywords and the CEL rules for one value, and the nodes for that value's fields or items.
//! - Checking a value yields [`Violation`]s, each with a JSON pointer and a [`ViolationKind`].
//! - A [`Budget`] bounds all the work for one Cluster or class. Rules also have a *cost limit* of their own, as in
//!   Kubernetes.
//!
//! Variables and resources are treated alike, but for these differences:
//!
//! | | Variable (Cluster API) | Resource (API server) |
//! |---|---|---|
//! | Keywords | No `nullable`, `multipleOf`, list types or embedded resources | All |
//! | A `null` field without a default | Is refused | Is dropped, except by a server-side apply |
//! | Numbers | Pass through a 64-bit float when defaulted | Keep their digits |
//! | A value that was already invalid | Is refused | Is kept while it does not change |
//!
//! A schema or value may nest 128 levels, and a default may expand to 50,000 values. A CEL
//! expression may have 64 KiB, nest 64 levels and take 2 million steps; the rules on one value may
//! take 10 million together. Whatever passes a limit, or cannot be checked, is a violation of kind
//! [`ViolationKind::Unsupported`].

mod cel;
mod defaults;
mod definition;
mod formats;
mod keywords;
mod metadata;
mod node;
mod pattern;
mod read;
mod rules;
mod unknown;
mod violation;
mod wording;

use capi_budget::{Budget, nests_within, weight};
use serde_json::Value;

use crate::defaults::Nulls;
use crate::node::{Dialect, Node};
pub use crate::read::{VARIABLE_KEYWORDS, VARIABLE_RULE_KEYWORDS};
use crate::violation::{Path, Report};
pub use crate::violation::{Violation, ViolationKind, push_key};
pub use crate::wording::nearest;

/// Every walk is recursive, so this bounds the stack. The deepest real CRDs nest about 35 levels.
const MAX_DEPTH: usize = 128;

/// Compiles one of a health check's `unhealthyExpressions`, as Cluster API's webhooks do, and says what is wrong.
pub fn check_health_expression(source: &str) -> Result<(), String> {
    let expr = cel::parse(source).map_err(|fault| match fault {
        cel::Fault::Error(cause) | cel::Fault::Unsupported(cause) => cause,
        cel::Fault::OverLimit => "it is too complex".to_owned(),
    })?;
    let of_type = cel::check_health_expression(&expr)?.of_type;
    if of_type.is("bool") {
        Ok(())
    } else {
        Err(format!("it must give a bool, not {of_type}"))
    }
}

/// A schema, ready to default and validate any number of values from any thread.
#[derive(Debug)]
pub struct Schema {
    root: Node,
    dialect: Dialect,
}

impl Schema {
    /// Reads a variable's schema and makes the checks that Cluster API makes of a ClusterClass.
    /// The violations point into the schema.
    pub fn for_variable(
        open_api_v3_schema: &Value,
        budget: &Budget,
    ) -> Result<Schema, Vec<Violation>> {
        // The weight counts twice: once for the source, and once for the nodes that are made from it.
        if let Err(limit) = budget.keep(2 * weight(open_api_v3_schema)) {
            return Err(vec![Violation::over_limit(limit)]);
        }
        let schema = Self::read(open_api_v3_schema, Dialect::Variable)?;
        definition::check(&schema.root, open_api_v3_schema, budget).into_result(schema)
    }

    /// Reads the schema of a CRD version. Its patterns and rules are compiled when first needed.
    pub fn for_resource(open_api_v3_schema: &Value) -> Result<Schema, Vec<Violation>> {
        Self::read(open_api_v3_schema, Dialect::Resource)
    }

    fn read(source: &Value, dialect: Dialect) -> Result<Schema, Vec<Violation>> {
        check_depth(source)?;
        Ok(Schema {
            root: read::read(source, dialect)?,
            dialect,
        })
    }

    /// Fills in defaults, as Cluster API does for a variable and the API server for a resource.
    /// Unknown fields stay, so that [`Schema::validate`] can name them.
    pub fn apply_defaults(&self, value: &mut Value) {
        self.apply_defaults_within(value, &Budget::default());
    }

    /// Like [`Schema::apply_defaults`], but stops when the budget is spent.
    pub fn apply_defaults_within(&self, value: &mut Value, budget: &Budget) {
        let nulls = if self.dialect == Dialect::Variable {
            Nulls::Kept
        } else {
            Nulls::Dropped
        };
        defaults::apply(&self.root, value, self.dialect, nulls, budget);
    }

    /// Fills in defaults as a server-side apply does. It drops no null, so validation refuses those left.
    pub fn apply_defaults_keeping_nulls(&self, value: &mut Value, budget: &Budget) {
        defaults::apply(&self.root, value, self.dialect, Nulls::Kept, budget);
    }

    /// The top-level default, as written: the defaults of its fields are not filled in.
    pub fn default_value(&self) -> Option<&Value> {
        self.root.default.as_ref()
    }

    /// Everything that is wrong with `value`, ordered by pointer. `old` is the value that it
    /// replaces; without one, rules that use `oldSelf` do not apply.
    pub fn validate(&self, value: &Value, old: Option<&Value>) -> Vec<Violation> {
        self.validate_within(value, old, &Budget::default())
    }

    /// Like [`Schema::validate`]. If the budget is spent, that is the only violation.
    pub fn validate_within(
        &self,
        value: &Value,
        old: Option<&Value>,
        budget: &Budget,
    ) -> Vec<Violation> {
        if let Err(violations) = check_depth(value) {
            return violations;
        }
        if let Some(old) = old
            && let Err(violations) = check_depth(old)
        {
            return violations;
        }
        // The API server accepts an invalid value that has not changed. Cluster API does not do so for variables.
        let ratchets = self.dialect == Dialect::Resource;
        let accepted = if ratchets { old } else { None };
        let mut report = Report::within(budget);
        keywords::check(&self.root, value, accepted, &Path::Root, &mut report);
        unknown::check(&self.root, value, &Path::Root, &mut report);
        rules::check(&self.root, value, old, ratchets, &Path::Root, &mut report);
        report.into_sorted()
    }
}

fn check_depth(value: &Value) -> Result<(), Vec<Violation>> {
    let mut report = Report::default();
    if !nests_within(value, MAX_DEPTH) {
        let message = format!("is nested deeper than the limit of {MAX_DEPTH} levels");
        report.add(&Path::Root, ViolationKind::Unsupported, message);
    }
    report.into_result(())
}
