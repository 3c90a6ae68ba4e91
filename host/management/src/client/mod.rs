//! A client for the API server that a kubeconfig describes, behaving as kubectl's does.

mod exec;
mod self_signed;

use std::sync::Arc;

use jiff::Timestamp;
use kube::{Client, Config, client::Body};
use tokio::sync::Mutex;

use crate::{on_thread, tls::TlsError};

pub async fn kube_client(config: Config) -> Result<Client, TlsError> {
    crate::tls::provider();
    if !exec::is_needed(&config.auth_info) {
        return connect(config);
    }
    // We run the plugin ourselves, because kube would run it three times at the start and never renew a certificate.
    let namespace = config.default_namespace.clone();
    let session = Session::start(config.clone()).await?;
    let session = Arc::new(Mutex::new(session));
    let service = tower::service_fn(move |request| send(session.clone(), config.clone(), request));
    Ok(Client::new(service, namespace))
}

/// Sends one request, after logging in again if the session has ended.
async fn send(
    session: Arc<Mutex<Session>>,
    config: Config,
    request: http::Request<Body>,
) -> Result<http::Response<Body>, tower::BoxError> {
    let used = {
        let mut current = session.lock().await;
        if current.ends.is_some_and(|end| end <= Timestamp::now()) {
            *current = Session::start(config).await?;
        }
        current.clone()
    };
    let response = used.client.send(request).await?;
    if response.status() == http::StatusCode::UNAUTHORIZED {
        // End the session that was refused, unless another request has already replaced it.
        let mut current = session.lock().await;
        if current.started == used.started {
            current.ends = Some(used.started);
        }
    }
    Ok(response)
}

/// A client with the credentials from one run of an exec plugin. It ends when they expire or are refused.
#[derive(Clone)]
struct Session {
    client: Client,
    started: Timestamp,
    ends: Option<Timestamp>,
}

impl Session {
    async fn start(mut config: Config) -> Result<Self, TlsError> {
        let task = on_thread(move || {
            let ends = exec::log_in(&mut config.auth_info).map_err(TlsError::Plugin)?;
            Ok::<_, TlsError>((config, ends))
        });
        let (config, ends) = match task.await {
            Ok(logged_in) => logged_in?,
            Err(panic) => return Err(TlsError::Plugin(panic.to_string())),
        };
        Ok(Self {
            client: connect(config)?,
            started: Timestamp::now(),
            ends,
        })
    }
}

fn connect(config: Config) -> Result<Client, TlsError> {
    match self_signed::server_name(&config) {
        Some(name) => self_signed::client(config, name),
        None => Ok(Client::try_from(config)?),
    }
}
