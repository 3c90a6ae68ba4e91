//! Metrics for each module.

use std::{
    collections::HashSet,
    fmt,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use capi_modules::Store;
use capi_sandbox::Cause;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric},
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::ConstGauge,
        histogram::Histogram,
    },
    registry::Unit,
};

use crate::{Operations, hook::Hook};

/// Tenants choose references, so the number of series needs a bound. Further modules count as `other`.
const NAMED_MODULES: usize = 500;
/// One edge is 0.2, Cluster API's guideline for a hook.
const BUCKET_SECONDS: [f64; 11] = [
    0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.2, 0.5, 2.0, 10.0,
];

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Success,
    /// Its module was refused, not found, not compiled, or not ready in time.
    NotLoaded,
    /// It got no turn to run.
    Overloaded,
    Failed(Cause),
}

impl Verdict {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::NotLoaded => "not_loaded",
            Self::Overloaded => "overloaded",
            Self::Failed(cause) => cause.as_str(),
        }
    }
}

type Labels<const N: usize> = [(&'static str, String); N];

#[derive(Clone)]
pub(crate) struct CallMetrics {
    calls: Family<Labels<3>, Counter>,
    seconds: Family<Labels<2>, Histogram, fn() -> Histogram>,
    named: Arc<Mutex<HashSet<String>>>,
}

impl CallMetrics {
    pub(crate) fn register(operations: &Operations, store: &Store) -> Self {
        let metrics = Self {
            calls: Family::default(),
            seconds: Family::new_with_constructor(|| Histogram::new(BUCKET_SECONDS)),
            named: Arc::default(),
        };
        operations.register(|registry| {
            registry.register(
                "module_calls",
                "Calls to modules, by how they ended",
                metrics.calls.clone(),
            );
            let help = "Time taken by calls to modules";
            registry.register_with_unit(
                "module_call_duration",
                help,
                Unit::Seconds,
                metrics.seconds.clone(),
            );
            registry.register_collector(Box::new(Caches(store.clone())));
        });
        metrics
    }

    pub(crate) fn observe(&self, reference: &str, hook: Hook, verdict: Verdict, took: Duration) {
        let (module, hook) = (
            ("module", self.label(reference)),
            ("hook", hook.name().to_owned()),
        );
        self.seconds
            .get_or_create(&[module.clone(), hook.clone()])
            .observe(took.as_secs_f64());
        self.calls
            .get_or_create(&[module, hook, ("outcome", verdict.as_str().to_owned())])
            .inc();
    }

    fn label(&self, reference: &str) -> String {
        // The encoder does not escape label values.
        let label = reference.replace(|c: char| c == '"' || c == '\\' || c.is_control(), "_");
        let mut named = self.named.lock().unwrap_or_else(PoisonError::into_inner);
        if named.contains(&label) || (named.len() < NAMED_MODULES && named.insert(label.clone())) {
            return label;
        }
        "other".to_owned()
    }
}

struct Caches(Store);

impl fmt::Debug for Caches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Caches")
    }
}

impl Collector for Caches {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let answers = self.0.sandbox().answers();
        for (name, help, bytes) in [
            (
                "module_cache",
                "Compiled code kept in memory.",
                self.0.cached_bytes(),
            ),
            (
                "answer_cache",
                "Answers of modules kept in memory.",
                answers.bytes(),
            ),
        ] {
            let size = ConstGauge::new(i64::try_from(bytes).unwrap_or(i64::MAX));
            size.encode(encoder.encode_descriptor(
                name,
                help,
                Some(&Unit::Bytes),
                size.metric_type(),
            )?)?;
        }
        let (hits, help) = (
            ConstCounter::new(answers.hits()),
            "Calls that were answered without running the module.",
        );
        hits.encode(encoder.encode_descriptor(
            "answer_cache_hits",
            help,
            None,
            hits.metric_type(),
        )?)
    }
}
