//! A client for the API server that a kubeconfig describes, behaving as kubectl's does.

mod exec;
mod self_signed;

use std::sync::Arc;

use jiff::Timestamp;
use kube::{Client, Config, client::Body};
use tokio::sync::Mutex;

use crate::{on_thread, tls::TlsError};

/// Call it from async code.
pub async fn kube_client(config: Config) -> Result<Client, TlsError> {
    crate::tls::provider();
    if !exec::is_needed(&config.auth_info) {
        return connect(config);
    }
    // kube would run the plugin three times at the start, and never renew a certificate.
    let namespace = config.default_namespace.clone();
    let session = Arc::new(Mutex::new(Session::start(config.clone()).await?));
    let renewing = tower::service_fn(move |request: http::Request<Body>| {
        let (session, config) = (session.clone(), config.clone());
        async move {
            let mut current = session.lock().await;
            if current.ends.is_some_and(|end| end <= Timestamp::now()) {
                *current = Session::start(config).await?;
            }
            let (client, started) = (current.client.clone(), current.started);
            drop(current);
            let response = client.send(request).await?;
            if response.status() == http::StatusCode::UNAUTHORIZED {
                let mut current = session.lock().await;
                current.ends = if current.started == started {
                    Some(started)
                } else {
                    current.ends
                };
            }
            Ok::<_, tower::BoxError>(response)
        }
    });
    Ok(Client::new(renewing, namespace))
}

/// A client with what an exec plugin gave, until that runs out or is refused.
struct Session {
    client: Client,
    started: Timestamp,
    ends: Option<Timestamp>,
}

impl Session {
    async fn start(mut config: Config) -> Result<Self, TlsError> {
        let logged_in =
            on_thread(move || exec::log_in(&mut config.auth_info).map(|ends| (config, ends))).await;
        let (config, ends) = logged_in
            .map_err(|error| error.to_string())
            .flatten()
            .map_err(TlsError::Plugin)?;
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
