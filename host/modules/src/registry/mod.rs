//! Modules in OCI registries: `artifact` has their layout, `signatures` the search for cosign's signatures, and `client`
//! the protocol. The client sends its requests through `transport`, and `login` uses what `credentials` finds.
//!
//! Errors reach tenants. So they never hold a URL, nor text from any host but the registry, as both can carry a signed
//! link.

mod artifact;
mod client;
mod credentials;
mod login;
mod options;
mod signatures;
mod transport;

pub(crate) use oci_spec::distribution::Reference as OciReference;

pub use self::options::RegistryOptions;
use self::{artifact::Manifest, client::Client, login::Access};
use crate::{
    provenance::{Origin, Provenance},
    signature::Keys,
    size_limit::too_large,
};

const DEFAULT_TAG: &str = "latest";

/// Pulls and pushes modules. Each transfer has a client of its own: transfers are rare, and rotated credentials then
/// need no restart.
#[derive(Clone, Debug, Default)]
pub struct Registries(RegistryOptions);

impl Registries {
    pub fn new(options: RegistryOptions) -> Self {
        Self(options)
    }

    /// Uploads a module to `[oci://]REPOSITORY[:TAG]` and returns the reference that names it by digest.
    pub async fn push(
        &self,
        target: &str,
        module: Vec<u8>,
        origin: &Origin,
    ) -> Result<String, String> {
        let target = parse(target.strip_prefix("oci://").unwrap_or(target))?;
        if target.digest().is_some() {
            return Err(
                "the digest follows from the module: name a repository, with a tag if you like"
                    .to_owned(),
            );
        }
        let mut client = Client::new(&self.0, &target, Access::Push).await?;
        let config = artifact::config_for(&module);
        let manifest = artifact::manifest_for(&module, &config, origin);
        client.put_blob(module.into()).await?;
        client.put_blob(config.into()).await?;
        // We compute the digest instead of asking the registry, where the tag may already have moved.
        let digest = capi_sandbox::digest(manifest.as_bytes());
        let tag = target.tag().unwrap_or(DEFAULT_TAG);
        client.put_manifest(tag, manifest.into()).await?;
        Ok(format!(
            "oci://{}/{}@{digest}",
            target.registry(),
            target.repository()
        ))
    }

    /// Downloads a module. Each document is checked against the digest that led to it, so a signature of the first
    /// manifest covers the module's bytes.
    pub(crate) async fn pull(
        &self,
        reference: &OciReference,
        limit: u64,
        keys: &Keys,
    ) -> Result<Vec<u8>, String> {
        let mut client = Client::new(&self.0, reference, Access::Pull).await?;
        let name = reference.digest().or(reference.tag());
        let first = client.manifest(name.unwrap_or(DEFAULT_TAG)).await?;
        if keys.are_required() {
            signatures::verify(&mut client, &capi_sandbox::digest(&first), keys).await?;
        }
        let mut manifest = Manifest::parse(&first)?;
        if let Some(entry) = manifest.module_entry()? {
            let second = client.manifest(&entry.digest).await?;
            manifest = Manifest::parse(&second)?;
        }
        let layer = manifest.module_layer()?;
        if layer.size > limit {
            return Err(too_large(limit));
        }
        let module = client.blob(&layer.digest, layer.size).await?;
        Ok(module.into())
    }

    /// Reads the manifest that the reference names, which is the one that a signature covers.
    pub(crate) async fn provenance(&self, reference: &OciReference) -> Result<Provenance, String> {
        let mut client = Client::new(&self.0, reference, Access::Pull).await?;
        let name = reference.digest().or(reference.tag());
        let manifest = client.manifest(name.unwrap_or(DEFAULT_TAG)).await?;
        let digest = capi_sandbox::digest(&manifest);
        Ok(Provenance {
            origin: Manifest::parse(&manifest)?.origin(),
            has_signature: signatures::exists(&mut client, &digest).await?,
        })
    }
}

pub(crate) fn parse(artifact: &str) -> Result<OciReference, String> {
    artifact
        .parse()
        .map_err(|error| format!("{error}; write oci://REGISTRY/REPOSITORY@sha256:DIGEST"))
}
