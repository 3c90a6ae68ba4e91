//! A client for an API server whose own certificate is the kubeconfig's CA.
//!
//! kube's client refuses such a server and cannot be given another verifier, so this file builds the same layers.

use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::{
    client::{
        legacy::{
            self,
            connect::{
                Connect, HttpConnector,
                proxy::{SocksV5, Tunnel},
            },
        },
        proxy::matcher::Matcher,
    },
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config,
    client::{ConfigExt, retry::RetryPolicy},
};
use rustls::pki_types::{CertificateDer, ServerName};
use tower::retry::RetryLayer;

use crate::tls::{TlsError, bundle};

/// The server's name, if one of the CA certificates is for that name.
pub(super) fn server_name(config: &Config) -> Option<ServerName<'static>> {
    let host = config
        .tls_server_name
        .as_deref()
        .or(config.cluster_url.host())?;
    let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).ok()?;
    if config.accept_invalid_certs {
        return None;
    }
    for root in roots(config) {
        if bundle::check_name(&root, &name).is_ok() {
            return Some(name);
        }
    }
    None
}

pub(super) fn client(config: Config, name: ServerName<'static>) -> Result<Client, TlsError> {
    let mut tls = config.rustls_client_config()?;
    let verifier = bundle::for_servers(roots(&config)).map_err(TlsError::Bundle)?;
    tls.dangerous().set_certificate_verifier(verifier);
    let secure = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http()
        .with_server_name_resolver(FixedServerNameResolver::new(name))
        .enable_http1();
    let mut direct = HttpConnector::new();
    direct.enforce_http(false);
    direct.set_connect_timeout(config.connect_timeout);

    let mut proxy = None;
    if let Some(url) = &config.proxy_url {
        let matcher = Matcher::builder().all(url.to_string()).build();
        proxy = matcher.intercept(&config.cluster_url);
    }
    let Some(proxy) = proxy else {
        return layered(secure.wrap_connector(direct), config);
    };
    let scheme = proxy.uri().scheme_str().unwrap_or_default();
    if scheme.starts_with("socks") {
        let socks = SocksV5::new(proxy.uri().clone(), direct);
        return layered(secure.wrap_connector(socks), config);
    }

    let to_proxy = HttpsConnectorBuilder::new()
        .with_tls_config(config.rustls_client_config()?)
        .https_or_http()
        .enable_http1()
        .wrap_connector(direct);
    let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    layered(secure.wrap_connector(tunnel), config)
}

fn layered(
    connector: impl Connect + Clone + Send + Sync + 'static,
    config: Config,
) -> Result<Client, TlsError> {
    let mut retry = None;
    if config.default_retry {
        retry = Some(RetryLayer::new(RetryPolicy::server_retry()));
    }
    let http = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build(connector);
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(retry)
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(tower::BoxError::from)
        .service(http);
    Ok(Client::new(service, config.default_namespace))
}

fn roots(config: &Config) -> Vec<CertificateDer<'static>> {
    let roots = config.root_cert.clone().unwrap_or_default();
    roots.into_iter().map(CertificateDer::from).collect()
}
