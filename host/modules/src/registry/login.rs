//! Logs in to a registry that asks for it, with a password or with a token from the registry's token service.

use capi_management::on_thread;
use oci_spec::distribution::Reference as OciReference;
use reqwest::{Response, Url, header};
use serde_json::Value;

use super::{
    credentials::{self, Login},
    transport::{MAX_DOCUMENT_BYTES, Transport},
};

const TOKEN_SERVICE: &str = "the registry's token service";
pub(super) const REFUSED: &str =
    "the registry refused access; credentials come from Docker's config.json (`docker login`)";

#[derive(Clone, Copy)]
pub(super) enum Access {
    Pull,
    Push,
}

pub(super) enum Authorization {
    Basic(String, String),
    Bearer(String),
}

/// Where a registry sends us for a token.
struct BearerChallenge {
    realm: Option<String>,
    service: Option<String>,
}

/// Answers the challenge in a response with the status 401, which must have come from the registry itself.
pub(super) async fn log_in(
    transport: &Transport,
    reference: &OciReference,
    access: Access,
    unauthorized: &Response,
) -> Result<Authorization, String> {
    let wanted = reference.clone();
    let login = on_thread(move || credentials::find(&wanted))
        .await
        .map_err(|error| error.to_string())??;
    let Some(challenge) = bearer_challenge(unauthorized) else {
        return match login {
            Some(Login::Password(user, password)) => Ok(Authorization::Basic(user, password)),
            _ => Err(REFUSED.to_owned()),
        };
    };

    let realm = safe_realm(&challenge, unauthorized.url())?;
    let actions = match access {
        Access::Pull => "pull",
        Access::Push => "pull,push",
    };
    let scope = format!("repository:{}:{actions}", reference.repository());
    let mut parameters = vec![("scope", scope)];
    if let Some(service) = challenge.service {
        parameters.push(("service", service));
    }
    let token = token(transport, realm, parameters, login).await?;
    Ok(Authorization::Bearer(token))
}

/// Credentials go over plain HTTP only if the registry itself is reached that way.
fn safe_realm(challenge: &BearerChallenge, registry: &Url) -> Result<Url, String> {
    if let Some(realm) = &challenge.realm
        && let Ok(realm) = Url::parse(realm)
        && (realm.scheme() == "https" || realm.scheme() == registry.scheme())
    {
        return Ok(realm);
    }
    Err("the registry names no token service that it is safe to log in to".to_owned())
}

/// Without a login this asks for an anonymous token, which public repositories need too.
async fn token(
    transport: &Transport,
    realm: Url,
    mut parameters: Vec<(&str, String)>,
    login: Option<Login>,
) -> Result<String, String> {
    let request = match login {
        Some(Login::RegistryToken(token)) => return Ok(token),
        Some(Login::IdentityToken(token)) => {
            parameters.push(("grant_type", "refresh_token".into()));
            parameters.push(("client_id", "capi-wasm".into()));
            parameters.push(("refresh_token", token));
            transport.http.post(realm).form(&parameters)
        }
        Some(Login::Password(user, password)) => {
            let request = transport.http.get(realm).query(&parameters);
            request.basic_auth(user, Some(password))
        }
        None => transport.http.get(realm).query(&parameters),
    };
    let response = transport.send(TOKEN_SERVICE, request, None).await?;
    read_token(transport, response).await
}

async fn read_token(transport: &Transport, response: Response) -> Result<String, String> {
    match response.status().as_u16() {
        200 => {}
        // OAuth refuses a refresh token with 400.
        400 | 401 | 403 => return Err(REFUSED.to_owned()),
        _ => return Err(format!("{TOKEN_SERVICE} answered {}", response.status())),
    }
    let body = transport.read(response, MAX_DOCUMENT_BYTES).await?;
    let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
    for key in ["token", "access_token"] {
        if let Some(token) = answer[key].as_str()
            && !token.is_empty()
        {
            return Ok(token.to_owned());
        }
    }
    Err(format!("{TOKEN_SERVICE} answered with no token"))
}

fn bearer_challenge(response: &Response) -> Option<BearerChallenge> {
    for value in response.headers().get_all(header::WWW_AUTHENTICATE) {
        let Ok(text) = value.to_str() else { continue };
        for challenge in http_auth::parse_challenges(text).unwrap_or_default() {
            if challenge.scheme.eq_ignore_ascii_case("bearer") {
                return Some(BearerChallenge {
                    realm: parameter(&challenge, "realm"),
                    service: parameter(&challenge, "service"),
                });
            }
        }
    }
    None
}

fn parameter(challenge: &http_auth::ChallengeRef<'_>, name: &str) -> Option<String> {
    let mut parameters = challenge.params.iter();
    let (_, value) = parameters.find(|(key, _)| key.eq_ignore_ascii_case(name))?;
    Some(value.to_unescaped())
}
