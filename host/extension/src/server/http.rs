//! The Runtime SDK's HTTP side: paths, the `timeout` parameter, bodies and status codes.

use std::{sync::Arc, time::Duration};

use axum::{
    body::Bytes,
    extract::{Query, Request, State},
    http::{
        HeaderValue, StatusCode, Version,
        header::{CONNECTION, CONTENT_TYPE},
    },
    middleware::map_response_with_state,
    response::{IntoResponse, Response},
    routing::post,
};
use capi_hooks::{API_VERSION, DiscoverVariablesRequest, TopologyRequest};
use prometheus_client::metrics::{counter::Counter, family::Family};
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use super::{
    bodies::{Bodies, Refusal, bad_request, too_large},
    calls::Calls,
    name_webhook,
};
use crate::{
    Operations,
    hook::{self, Hook},
};

/// Cluster API's default and maximum for a handler.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(30);
/// Up to this size, parsing takes about a millisecond, and is not worth a change of thread.
const PARSED_IN_PLACE: usize = 1 << 20;
/// Real requests have a value for every 30 bytes or more. Each takes several times that once parsed.
const BODY_BYTES_PER_VALUE: usize = 20;
/// So many values are allowed however low `--max-body` is.
const FEW_VALUES: usize = 100_000;
const PARSED_BYTES_PER_VALUE: usize = 64;

#[derive(Clone)]
struct Hooks {
    calls: Arc<Calls>,
    bodies: Bodies,
    refused: Family<[(&'static str, u16); 1], Counter>,
}

pub(super) fn routes(calls: Arc<Calls>, bodies: Bodies, operations: &Operations) -> axum::Router {
    let hooks = Hooks {
        calls,
        bodies,
        refused: Family::default(),
    };
    let help = "Requests refused before a module was looked for";
    operations
        .register(|registry| registry.register("refused_requests", help, hooks.refused.clone()));

    let discover =
        async |State(hooks): State<Hooks>, request| hooks.respond(hooks.discovery(request).await);
    let mut routes =
        axum::Router::new().route(&format!("/{API_VERSION}/discovery"), post(discover));
    for hook in Hook::ALL {
        let call = async move |State(hooks): State<Hooks>, request| {
            hooks.respond(hooks.call(hook, request).await)
        };
        routes = routes.route(&hook::path(hook.name(), hook.our_handler()), post(call));
    }
    let review =
        async |State(hooks): State<Hooks>, request| hooks.respond(hooks.review(request).await);
    routes = routes.route(name_webhook::PATH, post(review));
    let unknown = async || {
        (
            StatusCode::NOT_FOUND,
            "no such handler; ours are generate, validate and discover\n",
        )
    };
    let close_when_stopping = map_response_with_state(operations.clone(), close_when_stopping);
    routes
        .with_state(hooks)
        .merge(operations.routes())
        .fallback(unknown)
        .layer(close_when_stopping)
}

/// HTTP/1 can only announce the end of a connection in a response; closing an idle one races the next request.
async fn close_when_stopping(
    State(operations): State<Operations>,
    version: Version,
    mut response: Response,
) -> Response {
    if version < Version::HTTP_2 && operations.stop.is_cancelled() {
        response
            .headers_mut()
            .insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

impl Hooks {
    /// Depends on no module, so that none can break it.
    async fn discovery(&self, request: Request) -> Result<Vec<u8>, Refusal> {
        let deadline = deadline(&request)?;
        let check = async |body: Bytes| match body.is_empty() {
            true => Ok(()),
            false => parse_object::<serde::de::IgnoredAny>(&body, "Discovery").map(drop),
        };
        self.bodies
            .handle(request.into_body(), deadline, |_| Ok(0), check)
            .await?;
        let handlers = Hook::ALL.map(|hook| {
            json!({
                "name": hook.our_handler(),
                "requestHook": {"apiVersion": API_VERSION, "hook": hook.name()},
                "timeoutSeconds": DEFAULT_TIMEOUT.as_secs(),
                "failurePolicy": "Fail",
            })
        });
        Ok(json!({"status": "Success", "handlers": handlers})
            .to_string()
            .into_bytes())
    }

    async fn call(&self, hook: Hook, request: Request) -> Result<Vec<u8>, Refusal> {
        let (deadline, most_values) = (
            deadline(&request)?,
            FEW_VALUES.max(self.bodies.each / BODY_BYTES_PER_VALUE),
        );
        let parsed_size = |body: &[u8]| match capi_budget::values_in(body) {
            values if values <= most_values => Ok(body.len() + values * PARSED_BYTES_PER_VALUE),
            _ => Err(too_large(format!(
                "the body has more values than the limit of {most_values} (--max-body)"
            ))),
        };
        let answer = async |body: Bytes| {
            let request = if body.len() <= PARSED_IN_PLACE {
                parse(hook, &body)?
            } else {
                tokio::task::block_in_place(|| parse(hook, &body))?
            };
            Ok(self.calls.answer(hook, request, body, deadline).await)
        };
        self.bodies
            .handle(request.into_body(), deadline, parsed_size, answer)
            .await
    }

    async fn review(&self, request: Request) -> Result<Vec<u8>, Refusal> {
        let (deadline, parsed_size) = (deadline(&request)?, |body: &[u8]| {
            Ok(capi_budget::weight_of_json(body))
        });
        let answer = async |body: Bytes| {
            Ok(parse_object::<name_webhook::Review>(&body, "Admission")?
                .answer()
                .to_string())
        };
        self.bodies
            .handle(request.into_body(), deadline, parsed_size, answer)
            .await
            .map(String::into_bytes)
    }

    fn respond(&self, outcome: Result<Vec<u8>, Refusal>) -> Response {
        match outcome {
            Ok(body) => (
                [(CONTENT_TYPE, HeaderValue::from_static("application/json"))],
                body,
            )
                .into_response(),
            Err(Refusal(status, why)) => {
                // `why` may quote the body, which holds variable values.
                tracing::warn!(status = status.as_u16(), "request refused");
                self.refused
                    .get_or_create(&[("status", status.as_u16())])
                    .inc();
                (status, why + "\n").into_response()
            }
        }
    }
}

/// When to give up: a little before the caller does, so that it learns why.
fn deadline(request: &Request) -> Result<Instant, Refusal> {
    #[derive(Deserialize)]
    struct Parameters {
        timeout: Option<kube::core::Duration>,
    }
    let invalid = || bad_request("the timeout parameter must be a duration, such as 10s");
    let Query(Parameters { timeout }) =
        Query::try_from_uri(request.uri()).map_err(|_| invalid())?;
    let timeout = match timeout {
        Some(timeout) if timeout.is_negative() => return Err(invalid()),
        Some(timeout) if !Duration::from(timeout).is_zero() => {
            Duration::from(timeout).min(LONGEST_TIMEOUT)
        }
        _ => DEFAULT_TIMEOUT,
    };
    Ok(Instant::now() + timeout - (timeout / 10).min(Duration::from_millis(250)))
}

/// DiscoverVariables becomes a request with settings alone.
fn parse(hook: Hook, body: &[u8]) -> Result<TopologyRequest, Refusal> {
    if hook == Hook::DiscoverVariables {
        let DiscoverVariablesRequest { settings } = parse_object(body, hook.name())?;
        return Ok(TopologyRequest {
            settings,
            ..TopologyRequest::default()
        });
    }
    parse_object(body, hook.name())
}

fn parse_object<'a, T: Deserialize<'a>>(body: &'a [u8], hook: &str) -> Result<T, Refusal> {
    let malformed =
        |why: &dyn std::fmt::Display| bad_request(&format!("the body is no {hook}Request: {why}"));
    // Checking UTF-8 once is faster than checking each string.
    let text = str::from_utf8(body).map_err(|error| malformed(&error))?;
    // serde would also read a struct from an array.
    if !text.trim_start().starts_with('{') {
        return Err(malformed(&"it must be a JSON object"));
    }
    serde_json::from_str(text).map_err(|error| malformed(&error))
}
