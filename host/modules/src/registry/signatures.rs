//! Finding cosign's signatures of a manifest in its repository.

use serde::Deserialize;

use super::{
    artifact::{Descriptor, Manifest},
    client::Client,
    transport::MAX_DOCUMENT_BYTES,
};
use crate::signature::{Keys, ManifestSignature, refusal};

/// How many of a manifest's referrers are read, and how many signatures of each. Every one costs a request, and
/// whoever can push to the repository decides how many there are.
const MAX_SIGNATURES: usize = 100;

/// One page of the list of what refers to a manifest.
#[derive(Deserialize)]
struct Referrers {
    /// Registries that are written in Go give null for an empty list.
    manifests: Option<Vec<Referrer>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Referrer {
    digest: String,
    artifact_type: Option<String>,
}

impl Referrer {
    fn is_marked_as_sigstore(&self) -> bool {
        let artifact_type = self.artifact_type.as_deref().unwrap_or_default();
        artifact_type.contains("sigstore") || artifact_type.contains("cosign")
    }
}

/// How a search among a manifest's signatures ended.
#[derive(PartialEq, Eq)]
enum Search {
    Found,
    OnlyOthers,
    Unsigned,
}

/// Succeeds if one of the keys has signed the manifest with this digest.
pub(super) async fn verify(client: &mut Client, digest: &str, keys: &Keys) -> Result<(), String> {
    let is_ours = |signature: &ManifestSignature| keys.have_signed_manifest(digest, signature);
    let found = search(client, digest, is_ours).await?;
    if found == Search::Found {
        return Ok(());
    }
    let is_signed = found == Search::OnlyOthers;
    Err(refusal(is_signed, "`cosign sign` its reference"))
}

/// Whether anyone has signed the manifest with this digest.
pub(super) async fn exists(client: &mut Client, digest: &str) -> Result<bool, String> {
    let found = search(client, digest, |signature| signature.names(digest)).await?;
    Ok(found == Search::Found)
}

/// A registry's error is never taken for "no signature": only "not found" is.
async fn search(
    client: &mut Client,
    digest: &str,
    is_wanted: impl Fn(&ManifestSignature) -> bool,
) -> Result<Search, String> {
    let mut result = Search::Unsigned;
    for name in signature_manifests(client, digest).await? {
        let Some(manifest) = client.find("manifests", &name).await? else {
            continue;
        };
        let mut layers = Manifest::parse(&manifest)?.layers;
        layers.retain(Descriptor::holds_signature);
        // The newest signature comes last.
        for layer in layers.iter().rev().take(MAX_SIGNATURES) {
            result = Search::OnlyOthers;
            if let Some(signature) = read_signature(client, layer).await?
                && is_wanted(&signature)
            {
                return Ok(Search::Found);
            }
        }
    }
    Ok(result)
}

/// The digests and tags of the manifests that may hold a signature: first cosign 3's, and then cosign 2's.
async fn signature_manifests(client: &mut Client, digest: &str) -> Result<Vec<String>, String> {
    let tag = digest.replace(':', "-");
    let pages = match client.referrers(digest).await? {
        Some(pages) => pages,
        // A registry without the referrers API keeps the same list under a tag.
        None => Vec::from_iter(client.find("manifests", &tag).await?),
    };
    let mut referrers = Vec::new();
    for page in pages {
        let page: Referrers = serde_json::from_slice(&page)
            .map_err(|error| format!("the registry's list of referrers is malformed: {error}"))?;
        referrers.extend(page.manifests.unwrap_or_default());
    }
    // The newest come last, and are read first. Every referrer counts, because in the list under a tag the artifact
    // type does not mark a signature. But those that are marked go before the others, which may be many.
    referrers.reverse();
    referrers.sort_by_key(|referrer| !referrer.is_marked_as_sigstore());
    referrers.truncate(MAX_SIGNATURES);
    let mut names: Vec<String> = referrers.into_iter().map(|it| it.digest).collect();
    names.push(format!("{tag}.sig"));
    Ok(names)
}

/// `None` if the layer's content is no signature that we can read.
async fn read_signature(
    client: &mut Client,
    layer: &Descriptor,
) -> Result<Option<ManifestSignature>, String> {
    let limit = layer.size.min(MAX_DOCUMENT_BYTES);
    let content = client.blob(&layer.digest, limit).await?;
    Ok(match layer.detached_signature() {
        Some(signature) => ManifestSignature::from_simple_signing(content.into(), signature),
        None => ManifestSignature::from_bundle(&content),
    })
}
