//! The HTTP side of `host rollouts`.

use std::sync::Arc;

use axum::{
    body::Bytes,
    extract::{Request, State},
    http::{StatusCode, header::CONTENT_TYPE},
    middleware::map_response_with_state,
    response::IntoResponse,
    routing::post,
};
use capi_hooks::{
    API_VERSION, Failure, GeneratePatchesResponse, HOLD_HANDLER, HOLD_UPGRADE_HANDLER, Holder,
    Settings, Status, TopologyRequest,
};
use capi_management::on_thread;
use prometheus_client::metrics::{counter::Counter, family::Family};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    bodies::BodyReader,
    http::{close_when_stopping, deadline, parse_object},
    refusal::Refusal,
    token::Callers,
};
use crate::{hook, operations::Operations};

/// The same as the default of `serve --max-body`.
const MAX_BODY_BYTES: usize = 20 << 20;
const MAX_TOTAL_BYTES: usize = 128 << 20;
/// The longest that Cluster API allows. A Cluster with many deployments takes many dry runs.
const TIMEOUT_SECONDS: u32 = 30;

const HANDLERS: [Handler; 2] = [
    Handler {
        name: HOLD_HANDLER,
        hook: "GeneratePatches",
        answer: Service::hold,
    },
    Handler {
        name: HOLD_UPGRADE_HANDLER,
        hook: "BeforeClusterUpgrade",
        answer: Service::hold_upgrade,
    },
];

#[derive(Clone, Copy)]
struct Handler {
    /// `HANDLER.EXTENSION`.
    name: &'static str,
    hook: &'static str,
    answer: fn(&Service, &[u8]) -> Result<Answer, Refusal>,
}

impl Handler {
    fn short_name(self) -> &'static str {
        self.name
            .split_once('.')
            .map_or(self.name, |(name, _)| name)
    }
}

struct Answer {
    /// For the metrics.
    outcome: &'static str,
    body: Value,
}

struct Service {
    holder: Arc<dyn Holder>,
    callers: Callers,
    bodies: BodyReader,
    calls: Family<[(&'static str, &'static str); 2], Counter>,
}

#[derive(Deserialize)]
struct UpgradeRequest {
    #[serde(default)]
    settings: Settings,
    cluster: Value,
}

pub(super) fn routes(
    holder: Arc<dyn Holder>,
    callers: Callers,
    operations: &Operations,
) -> axum::Router {
    let service = Service {
        holder,
        callers,
        bodies: BodyReader::new(MAX_BODY_BYTES, MAX_TOTAL_BYTES),
        calls: Family::default(),
    };
    let help = "Calls from stock Cluster API, by whether they were passed, held, failed or refused";
    operations.register(|registry| registry.register("hold_calls", help, service.calls.clone()));

    let mut routes =
        axum::Router::new().route(&format!("/{API_VERSION}/discovery"), post(discovery));
    for handler in HANDLERS {
        let call = async move |State(service), request| call(service, handler, request).await;
        routes = routes.route(&hook::path(handler.hook, handler.short_name()), post(call));
    }
    routes
        .with_state(Arc::new(service))
        .layer(map_response_with_state(
            operations.clone(),
            close_when_stopping,
        ))
}

async fn discovery(_request: Bytes) -> impl IntoResponse {
    let handlers = HANDLERS.map(|handler| {
        json!({
            "name": handler.short_name(),
            "requestHook": {"apiVersion": API_VERSION, "hook": handler.hook},
            "timeoutSeconds": TIMEOUT_SECONDS,
            // With Ignore, a whole fleet would roll whenever no replica answers.
            "failurePolicy": "Fail",
        })
    });
    json_response(&json!({"status": Status::Success, "handlers": handlers}))
}

async fn call(
    service: Arc<Service>,
    handler: Handler,
    request: Request,
) -> Result<impl IntoResponse, Refusal> {
    let deadline = deadline(&request)?;
    let on_its_thread = async |body: Bytes| {
        let service = service.clone();
        match on_thread(move || (handler.answer)(&service, &body)).await {
            Ok(answer) => answer,
            Err(_) => Err(Refusal::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "the call failed",
            )),
        }
    };
    let parsed_size = |body: &[u8]| Ok(body.len());
    let answer = service
        .bodies
        .handle(request.into_body(), deadline, parsed_size, on_its_thread)
        .await;

    let outcome = answer.as_ref().map_or("refused", |answer| answer.outcome);
    service
        .calls
        .get_or_create(&[("hook", handler.hook), ("outcome", outcome)])
        .inc();
    match answer {
        Ok(answer) => Ok(json_response(&answer.body)),
        Err(refusal) => {
            tracing::warn!(status = refusal.status.as_u16(), "request refused");
            Err(refusal)
        }
    }
}

impl Service {
    fn hold(&self, body: &[u8]) -> Result<Answer, Refusal> {
        let mut request: TopologyRequest = parse_object(body, "GeneratePatches")?;
        self.callers.admit(&mut request.settings)?;
        let items = match self.holder.hold(&request) {
            Ok(items) => items,
            Err(failure) => return Ok(Answer::failed(failure)),
        };
        let is_held = !items.is_empty();
        let response = GeneratePatchesResponse {
            status: Status::Success,
            message: String::new(),
            items,
        };
        Ok(Answer::given(is_held, json!(response)))
    }

    fn hold_upgrade(&self, body: &[u8]) -> Result<Answer, Refusal> {
        let mut request: UpgradeRequest = parse_object(body, "BeforeClusterUpgrade")?;
        self.callers.admit(&mut request.settings)?;
        let response = match self.holder.hold_upgrade(&request.cluster) {
            Ok(response) => response,
            Err(failure) => return Ok(Answer::failed(failure)),
        };
        let body = json!({
            "status": Status::Success,
            "message": response.message,
            "retryAfterSeconds": response.retry_after_seconds,
        });
        Ok(Answer::given(response.retry_after_seconds != 0, body))
    }
}

impl Answer {
    fn given(is_held: bool, body: Value) -> Self {
        let outcome = if is_held { "held" } else { "passed" };
        Self { outcome, body }
    }

    /// The message may quote a template, so it stays out of the log.
    fn failed(failure: Failure) -> Self {
        tracing::warn!("a call failed; `host status` says why");
        Self {
            outcome: "failed",
            body: json!({"status": Status::Failure, "message": failure.message}),
        }
    }
}

fn json_response(body: &Value) -> impl IntoResponse + use<> {
    ([(CONTENT_TYPE, "application/json")], body.to_string())
}
