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
    bodies::BodyReader, calls::ModuleRunner, name_webhook, refusal::Refusal, token::Callers,
};
use crate::{
    hook::{self, Hook},
    operations::Operations,
};

/// Cluster API's default timeout for a handler.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest timeout that Cluster API allows a handler.
const MAX_TIMEOUT: Duration = Duration::from_secs(30);
/// We give up a tenth of the timeout before the caller does, but at most this long before. An answer needs no more to
/// arrive.
const MAX_TIMEOUT_MARGIN: Duration = Duration::from_millis(250);
/// Up to this size, parsing takes about a millisecond, and is not worth a change of thread.
const MAX_BYTES_PARSED_IN_PLACE: usize = 1 << 20;
/// A body may have one JSON value for every so many bytes of `--max-body`. Real requests have one for every 30 or more.
const BODY_BYTES_PER_VALUE: usize = 20;
/// So many JSON values are allowed however low `--max-body` is.
const MIN_VALUE_LIMIT: usize = 100_000;
/// About what one JSON value takes in memory once it is parsed.
const PARSED_BYTES_PER_VALUE: usize = 64;

/// What the routes share.
#[derive(Clone)]
struct Service {
    runner: Arc<ModuleRunner>,
    callers: Callers,
    bodies: BodyReader,
    refused: Family<[(&'static str, u16); 1], Counter>,
}

pub(super) fn routes(
    runner: Arc<ModuleRunner>,
    callers: Callers,
    bodies: BodyReader,
    operations: &Operations,
) -> axum::Router {
    let service = Service {
        runner,
        callers,
        bodies,
        refused: Family::default(),
    };
    let help = "Requests refused before a module was looked for";
    operations
        .register(|registry| registry.register("refused_requests", help, service.refused.clone()));

    let mut routes = axum::Router::new()
        .route(&format!("/{API_VERSION}/discovery"), post(discovery))
        .route(name_webhook::PATH, post(review_name));
    for hook in Hook::ALL {
        let call = async move |State(service): State<Service>, request| {
            service.respond(service.call(hook, request).await)
        };
        routes = routes.route(&hook::path(hook.name(), hook.our_handler()), post(call));
    }
    routes
        .with_state(service)
        .merge(operations.routes())
        .fallback(not_found)
        .layer(map_response_with_state(
            operations.clone(),
            close_when_stopping,
        ))
}

async fn discovery(State(service): State<Service>, request: Request) -> Response {
    service.respond(service.discovery(request).await)
}

async fn review_name(State(service): State<Service>, request: Request) -> Response {
    service.respond(service.review_name(request).await)
}

async fn not_found() -> impl IntoResponse {
    let reason = "no such handler; ours are generate, validate and discover";
    Refusal::new(StatusCode::NOT_FOUND, reason)
}

/// Tells HTTP/1 clients not to reuse their connection. Closing an idle one instead would race with their next request.
pub(super) async fn close_when_stopping(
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

impl Service {
    /// Lists our handlers. The answer depends on no module, so that no module can break discovery.
    async fn discovery(&self, request: Request) -> Result<Vec<u8>, Refusal> {
        let deadline = deadline(&request)?;
        let check = async |body: Bytes| {
            if !body.is_empty() {
                parse_object::<serde::de::IgnoredAny>(&body, "Discovery")?;
            }
            Ok(())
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
        let deadline = deadline(&request)?;
        let max_values = MIN_VALUE_LIMIT.max(self.bodies.max_body_bytes / BODY_BYTES_PER_VALUE);
        let parsed_size = |body: &[u8]| {
            let values = capi_budget::values_in(body);
            if values > max_values {
                return Err(Refusal::too_large(format!(
                    "the body has more values than the limit of {max_values} (--max-body)"
                )));
            }
            Ok(body.len() + values * PARSED_BYTES_PER_VALUE)
        };
        let answer = async |body: Bytes| {
            let mut request = if body.len() <= MAX_BYTES_PARSED_IN_PLACE {
                parse(hook, &body)?
            } else {
                tokio::task::block_in_place(|| parse(hook, &body))?
            };
            self.callers.admit(&mut request.settings)?;
            Ok(self.runner.answer(hook, request, body, deadline).await)
        };
        self.bodies
            .handle(request.into_body(), deadline, parsed_size, answer)
            .await
    }

    async fn review_name(&self, request: Request) -> Result<Vec<u8>, Refusal> {
        let deadline = deadline(&request)?;
        let parsed_size = |body: &[u8]| Ok(capi_budget::weight_of_json(body));
        let answer = async |body: Bytes| {
            let review: name_webhook::Review = parse_object(&body, "Admission")?;
            Ok(review.answer().to_string().into_bytes())
        };
        self.bodies
            .handle(request.into_body(), deadline, parsed_size, answer)
            .await
    }

    fn respond(&self, outcome: Result<Vec<u8>, Refusal>) -> Response {
        match outcome {
            Ok(body) => {
                let json = HeaderValue::from_static("application/json");
                ([(CONTENT_TYPE, json)], body).into_response()
            }
            Err(refusal) => {
                let status = refusal.status.as_u16();
                tracing::warn!(status, "request refused");
                self.refused.get_or_create(&[("status", status)]).inc();
                refusal.into_response()
            }
        }
    }
}

/// When to give up: a little before the caller does, so that it learns why.
pub(super) fn deadline(request: &Request) -> Result<Instant, Refusal> {
    let timeout = callers_timeout(request)?;
    let margin = (timeout / 10).min(MAX_TIMEOUT_MARGIN);
    Ok(Instant::now() + timeout - margin)
}

fn callers_timeout(request: &Request) -> Result<Duration, Refusal> {
    #[derive(Deserialize)]
    struct Parameters {
        timeout: Option<kube::core::Duration>,
    }
    let invalid = || Refusal::bad_request("the timeout parameter must be a duration, such as 10s");
    let parameters = Query::<Parameters>::try_from_uri(request.uri()).map_err(|_| invalid())?;
    let Some(timeout) = parameters.timeout else {
        return Ok(DEFAULT_TIMEOUT);
    };
    if timeout.is_negative() {
        return Err(invalid());
    }
    let timeout = Duration::from(timeout);
    if timeout.is_zero() {
        return Ok(DEFAULT_TIMEOUT);
    }
    Ok(timeout.min(MAX_TIMEOUT))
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

pub(super) fn parse_object<'a, T: Deserialize<'a>>(
    body: &'a [u8],
    hook: &str,
) -> Result<T, Refusal> {
    let malformed = |why: &dyn std::fmt::Display| {
        Refusal::bad_request(format!("the body is no {hook}Request: {why}"))
    };
    // Checking UTF-8 once is faster than checking each string.
    let text = str::from_utf8(body).map_err(|error| malformed(&error))?;
    // serde would also read a struct from an array.
    if !text.trim_start().starts_with('{') {
        return Err(malformed(&"it must be a JSON object"));
    }
    serde_json::from_str(text).map_err(|error| malformed(&error))
}
