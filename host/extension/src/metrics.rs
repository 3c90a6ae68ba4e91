//! Metrics for each module.

use std::{collections::HashSet, fmt, sync::Arc, time::Duration};

use capi_modules::Store;
use capi_sandbox::Cause;
use parking_lot::Mutex;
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

use crate::{hook::Hook, operations::Operations};

/// Tenants choose references, so the number of series needs a bound. Further modules count as `other`.
const MAX_NAMED_MODULES: usize = 500;
/// From a cached answer up to Cluster API's default timeout. One edge is 0.2, its guideline for a hook.
const BUCKET_SECONDS: [f64; 11] = [
    0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.2, 0.5, 2.0, 10.0,
];

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallResult {
    Success,
    /// Its module was refused, not found, not compiled, or not ready in time.
    NotLoaded,
    /// It got no permit to run in time.
    Overloaded,
    Failed(Cause),
}

impl CallResult {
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
    /// The modules that have series of their own.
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
            registry.register_collector(Box::new(CacheMetrics(store.clone())));
        });
        metrics
    }

    pub(crate) fn observe(&self, reference: &str, hook: Hook, result: CallResult, took: Duration) {
        let module = ("module", self.label(reference));
        let hook = ("hook", hook.name().to_owned());
        let outcome = ("outcome", result.as_str().to_owned());
        self.seconds
            .get_or_create(&[module.clone(), hook.clone()])
            .observe(took.as_secs_f64());
        self.calls.get_or_create(&[module, hook, outcome]).inc();
    }

    fn label(&self, reference: &str) -> String {
        // The encoder does not escape label values.
        let label = reference.replace(|c: char| c == '"' || c == '\\' || c.is_control(), "_");
        let mut named = self.named.lock();
        if !named.contains(&label) {
            if named.len() >= MAX_NAMED_MODULES {
                return "other".to_owned();
            }
            named.insert(label.clone());
        }
        label
    }
}

/// Reads the figures of the caches at each scrape.
struct CacheMetrics(Store);

impl fmt::Debug for CacheMetrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CacheMetrics")
    }
}

impl Collector for CacheMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let store = &self.0;
        let help = "Compiled code kept in memory.";
        encode_bytes(&mut encoder, "module_cache", help, store.cached_bytes())?;

        let answers = store.sandbox().answers();
        let help = "Answers of modules kept in memory.";
        encode_bytes(&mut encoder, "answer_cache", help, answers.bytes())?;

        let hits = ConstCounter::new(answers.hits());
        let help = "Calls that were answered without running the module.";
        let metric =
            encoder.encode_descriptor("answer_cache_hits", help, None, hits.metric_type())?;
        hits.encode(metric)
    }
}

fn encode_bytes(
    encoder: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    bytes: u64,
) -> fmt::Result {
    let gauge = ConstGauge::new(i64::try_from(bytes).unwrap_or(i64::MAX));
    let metric = encoder.encode_descriptor(name, help, Some(&Unit::Bytes), gauge.metric_type())?;
    gauge.encode(metric)
}
