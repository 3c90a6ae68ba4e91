//! Modules in OCI registries: `artifact` has their layout, `client` the protocol and `credentials` the logins.

mod artifact;
mod client;
mod credentials;

use std::time::Duration;

use bytes::Bytes;
pub(crate) use oci_spec::distribution::Reference;

use self::{
    artifact::{Descriptor, Manifest},
    client::{Access, Client},
};
use crate::{Keys, signature::Signature, too_large};

/// The largest manifest that registries must accept. Signatures are far smaller.
const DOCUMENT_BYTES: u64 = 4 << 20;
/// Of one manifest's referrers, and of each one's layers.
const MOST_SIGNATURES: usize = 100;

#[derive(Clone, Debug)]
pub struct RegistryOptions {
    /// PEM certificates to trust besides the system's.
    pub ca: Option<Vec<u8>>,
    /// Registries (`HOST[:PORT]`) that speak plain HTTP. Loopback ones are taken to, unless `ca` is given.
    pub plain_http: Vec<String>,
    /// How long a transfer may make no progress.
    pub patience: Duration,
}

/// Pulls and pushes modules. Each transfer has a client of its own: they are rare, and rotated credentials then need
/// no restart.
#[derive(Clone, Debug)]
pub struct Registries(RegistryOptions);

impl Default for Registries {
    fn default() -> Self {
        Self(RegistryOptions {
            ca: None,
            plain_http: Vec::new(),
            patience: Duration::from_secs(60),
        })
    }
}

impl Registries {
    pub fn new(options: RegistryOptions) -> Self {
        Self(options)
    }

    /// Uploads a module to `[oci://]REPOSITORY[:TAG]` and returns the reference that names it by digest.
    pub async fn push(&self, target: &str, module: Vec<u8>) -> Result<String, String> {
        let target = parse(target.strip_prefix("oci://").unwrap_or(target))?;
        if target.digest().is_some() {
            return Err(
                "the digest follows from the module: name a repository, with a tag if you like"
                    .to_owned(),
            );
        }
        let mut client = Client::new(&self.0, &target, Access::Push).await?;
        let (config, manifest) = artifact::describe(&module);
        client.put_blob(module.into()).await?;
        client.put_blob(config.into()).await?;
        // Computed here and not asked of the registry, where the tag may already have moved.
        let digest = capi_sandbox::digest(manifest.as_bytes());
        client
            .put_manifest(target.tag().unwrap_or("latest"), manifest.into())
            .await?;
        Ok(format!(
            "oci://{}/{}@{digest}",
            target.registry(),
            target.repository()
        ))
    }

    /// Each document is checked against the digest that led to it. With `keys`, the first must be signed.
    pub(crate) async fn pull(
        &self,
        reference: &Reference,
        limit: u64,
        keys: &Keys,
    ) -> Result<Vec<u8>, String> {
        let mut client = Client::new(&self.0, reference, Access::Pull).await?;
        let named = client
            .manifest(reference.digest().or(reference.tag()).unwrap_or("latest"))
            .await?;
        if keys.are_required() {
            verify(&mut client, &capi_sandbox::digest(&named), keys).await?;
        }
        let mut manifest = Manifest::parse(&named)?;
        if let Some(entry) = manifest.module_entry()? {
            manifest = Manifest::parse(&client.manifest(&entry.digest).await?)?;
        }
        let layer = manifest.module_layer()?;
        if layer.size > limit {
            return Err(too_large(limit));
        }
        Ok(client.blob(&layer.digest, layer.size).await?.into())
    }
}

pub(crate) fn parse(artifact: &str) -> Result<Reference, String> {
    artifact
        .parse()
        .map_err(|error| format!("{error}; write oci://REGISTRY/REPOSITORY@sha256:DIGEST"))
}

/// Looks where cosign 3 puts signatures, and then where cosign 2 does. Only "not found" counts as "none there".
async fn verify(client: &mut Client, digest: &str, keys: &Keys) -> Result<(), String> {
    let tag = digest.replace(':', "-");
    let referrers = match client.find(&format!("referrers/{digest}")).await? {
        None => client.find(&format!("manifests/{tag}")).await?,
        found => found,
    };
    // Where there is no referrers API, an entry's artifact type does not tell a signature from anything else.
    let referrers = referrers
        .as_deref()
        .map(Manifest::parse)
        .transpose()?
        .unwrap_or_default()
        .manifests;
    let holders = referrers
        .iter()
        .rev()
        .take(MOST_SIGNATURES)
        .map(|referrer| referrer.digest.clone());
    let mut is_signed = false;
    for holder in holders.chain([format!("{tag}.sig")]) {
        let Some(manifest) = client.find(&format!("manifests/{holder}")).await? else {
            continue;
        };
        for layer in Manifest::parse(&manifest)?
            .layers
            .iter()
            .rev()
            .filter(|it| it.holds_signature())
            .take(MOST_SIGNATURES)
        {
            is_signed = true;
            let content = client
                .blob(&layer.digest, layer.size.min(DOCUMENT_BYTES))
                .await?;
            if signature_in(layer, content)
                .is_some_and(|signature| keys.vouch_for_manifest(digest, &signature))
            {
                return Ok(());
            }
        }
    }
    Err(Keys::refusal(is_signed, "`cosign sign` its reference"))
}

fn signature_in(layer: &Descriptor, content: Bytes) -> Option<Signature> {
    match layer.detached_signature() {
        Some(signature) => Signature::simple(content.into(), signature),
        None => Signature::in_bundle(&content),
    }
}
