//! A client for an API server whose own certificate is the kubeconfig's CA. kube's takes no other verifier.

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
    (!config.accept_invalid_certs
        && roots(config)
            .iter()
            .any(|root| bundle::check_name(root, &name).is_ok()))
    .then_some(name)
}

pub(super) fn client(config: Config, name: ServerName<'static>) -> Result<Client, TlsError> {
    let mut tls = config.rustls_client_config()?;
    tls.dangerous()
        .set_certificate_verifier(bundle::for_servers(roots(&config)).map_err(TlsError::Bundle)?);
    let secure = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http();
    let secure = secure
        .with_server_name_resolver(FixedServerNameResolver::new(name))
        .enable_http1();
    let mut direct = HttpConnector::new();
    direct.enforce_http(false);
    direct.set_connect_timeout(config.connect_timeout);

    let proxy = config
        .proxy_url
        .as_ref()
        .map(|url| Matcher::builder().all(url.to_string()).build());
    match proxy.and_then(|proxy| proxy.intercept(&config.cluster_url)) {
        None => layered(secure.wrap_connector(direct), config),
        Some(proxy)
            if proxy
                .uri()
                .scheme_str()
                .is_some_and(|scheme| scheme.starts_with("socks")) =>
        {
            layered(
                secure.wrap_connector(SocksV5::new(proxy.uri().clone(), direct)),
                config,
            )
        }
        Some(proxy) => {
            let to_proxy = HttpsConnectorBuilder::new()
                .with_tls_config(config.rustls_client_config()?)
                .https_or_http();
            let tunnel = Tunnel::new(
                proxy.uri().clone(),
                to_proxy.enable_http1().wrap_connector(direct),
            );
            let tunnel = proxy
                .basic_auth()
                .into_iter()
                .cloned()
                .fold(tunnel, Tunnel::with_auth);
            layered(secure.wrap_connector(tunnel), config)
        }
    }
}

fn layered(
    connector: impl Connect + Clone + Send + Sync + 'static,
    config: Config,
) -> Result<Client, TlsError> {
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(
            config
                .default_retry
                .then(|| RetryLayer::new(RetryPolicy::server_retry())),
        )
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(tower::BoxError::from)
        .service(
            legacy::Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .build(connector),
        );
    Ok(Client::new(service, config.default_namespace))
}

fn roots(config: &Config) -> Vec<CertificateDer<'static>> {
    config
        .root_cert
        .iter()
        .flatten()
        .cloned()
        .map(CertificateDer::from)
        .collect()
}
