//! A token service for the real registry, as hosted ones have.

use std::{
    io::Write,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P384_SHA384_FIXED_SIGNING, EcdsaKeyPair},
};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, pem::PemObject};
use serde_json::{Value, json};

use crate::{Authority, Identity, Scratch, http, registry::LOGIN};

/// Grants `patches/azure-json` to the registry's login, or to the identity token `refresh-me`.
pub struct TokenService {
    port: u16,
    certificate: String,
    is_down: Arc<AtomicBool>,
}

impl TokenService {
    pub fn start() -> Self {
        let ((_, identity), is_down) =
            (Authority::self_serving(), Arc::new(AtomicBool::new(false)));
        let (token, is_failing) = (token(&identity), is_down.clone());
        let port = http::serve(move |mut connection| {
            let request = http::read(&connection)?;
            let is_known = request.headers.get("authorization")
                == Some(&format!("Basic {}", STANDARD.encode(LOGIN)))
                || String::from_utf8_lossy(&request.body).contains("refresh_token=refresh-me");
            match (is_failing.load(Ordering::Relaxed), is_known) {
                (true, _) => write!(
                    connection,
                    "HTTP/1.1 503 -\r\nRetry-After: 0\r\nConnection: close\r\n\r\n"
                ),
                (_, false) => write!(connection, "{}", http::head(401)),
                (_, true) => write!(
                    connection,
                    "{}{}",
                    http::head(200),
                    json!({"access_token": token})
                ),
            }
        });
        Self {
            port,
            certificate: identity.certificate,
            is_down,
        }
    }

    pub fn go_down(&self) {
        self.is_down.store(true, Ordering::Relaxed);
    }

    /// For the registry's configuration.
    pub(crate) fn settings(&self, scratch: &Scratch) -> Value {
        let (realm, roots) = (
            format!("http://127.0.0.1:{}/token", self.port),
            scratch.write("token.crt", &self.certificate),
        );
        json!({"token": {"realm": realm, "service": "registry", "issuer": "test", "rootcertbundle": roots}})
    }
}

fn token(identity: &Identity) -> String {
    let certificate = CertificateDer::from_pem_slice(identity.certificate.as_bytes()).unwrap();
    let access =
        json!([{"type": "repository", "name": "patches/azure-json", "actions": ["pull", "push"]}]);
    let parts = [
        json!({"typ": "JWT", "alg": "ES384", "x5c": [STANDARD.encode(certificate)]}),
        json!({"iss": "test", "sub": "tester", "aud": "registry", "nbf": 0, "exp": u32::MAX, "access": access}),
    ];
    let signed = parts
        .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    let (key, random) = (
        PrivatePkcs8KeyDer::from_pem_slice(identity.key.as_bytes()).unwrap(),
        SystemRandom::new(),
    );
    let key = EcdsaKeyPair::from_pkcs8(
        &ECDSA_P384_SHA384_FIXED_SIGNING,
        key.secret_pkcs8_der(),
        &random,
    )
    .unwrap();
    format!(
        "{signed}.{}",
        URL_SAFE_NO_PAD.encode(key.sign(&random, signed.as_bytes()).unwrap())
    )
}
