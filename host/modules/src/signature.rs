//! cosign's signatures, checked against public keys. No transparency log or certificate is consulted.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use rustls::pki_types::{SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, pem::PemObject};
use serde_json::Value;
use webpki::{RawPublicKeyEntity, ring};

use crate::size_limit::read_within;

/// Added to a module's file name, this names the bundle that `cosign sign-blob --bundle` wrote for it.
pub(crate) const BUNDLE_SUFFIX: &str = ".sigstore.json";
/// A real bundle takes a few KiB, with its certificate and log entry.
pub(crate) const MAX_BUNDLE_BYTES: u64 = 64 << 10;
/// Marks a statement as a signature. The same key may also attest other things, such as that a module failed a scan.
const SIGNING_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
const ALGORITHMS: [&dyn SignatureVerificationAlgorithm; 4] = [
    ring::ECDSA_P256_SHA256,
    ring::ECDSA_P384_SHA256,
    ring::ECDSA_P384_SHA384,
    ring::RSA_PKCS1_2048_8192_SHA256,
];

/// The keys of `--verify-key`. With none, every module passes.
#[derive(Clone, Debug, Default)]
pub struct Keys(Arc<[SubjectPublicKeyInfoDer<'static>]>);

/// A signed statement that names a manifest in a registry.
pub(crate) struct ManifestSignature {
    /// The bytes that were signed.
    message: Vec<u8>,
    signature: Vec<u8>,
    /// The digest that the message names.
    subject: String,
}

impl Keys {
    pub fn read(files: &[PathBuf]) -> Result<Self, String> {
        let mut keys = Vec::new();
        for file in files {
            match keys_in(file) {
                Ok(found) => keys.extend(found),
                Err(why) => return Err(format!("cannot use the key {}: {why}", file.display())),
            }
        }
        Ok(Self(keys.into()))
    }

    pub fn are_required(&self) -> bool {
        !self.0.is_empty()
    }

    /// The same for the same keys, in any order.
    pub(crate) fn fingerprint(&self) -> String {
        let mut digests: Vec<String> = self.0.iter().map(|key| capi_sandbox::digest(key)).collect();
        digests.sort();
        digests.join(",")
    }

    /// Checks a module's own bytes against the bundle that came with them, if any did.
    pub fn check(&self, module: &[u8], bundle: Option<&[u8]>) -> Result<(), String> {
        if !self.are_required() {
            return Ok(());
        }
        if let Some(signature) = bundle.and_then(blob_signature)
            && self.have_signed(module, &signature)
        {
            return Ok(());
        }
        let advice =
            format!("run `cosign sign-blob --bundle FILE{BUNDLE_SUFFIX} FILE` before shipping it");
        Err(refusal(bundle.is_some(), &advice))
    }

    pub(crate) fn have_signed_manifest(&self, digest: &str, signed: &ManifestSignature) -> bool {
        signed.names(digest) && self.have_signed(&signed.message, &signed.signature)
    }

    /// Whether any one of the keys made this signature of the message.
    fn have_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        for key in self.0.iter() {
            let Ok(key) = RawPublicKeyEntity::try_from(key) else {
                continue;
            };
            for algorithm in ALGORITHMS {
                if key.verify_signature(algorithm, message, signature).is_ok() {
                    return true;
                }
            }
        }
        false
    }
}

fn keys_in(file: &Path) -> Result<Vec<SubjectPublicKeyInfoDer<'static>>, String> {
    let pem = fs::read_to_string(file).map_err(|error| error.to_string())?;
    // Editors on Windows may start a file with a byte order mark.
    let pem = pem.trim_start_matches('\u{feff}');
    let keys: Result<Vec<_>, _> = SubjectPublicKeyInfoDer::pem_slice_iter(pem.as_bytes()).collect();
    match keys {
        Ok(keys) if !keys.is_empty() => Ok(keys),
        _ => Err("it holds no PEM public key, as cosign.pub does".to_owned()),
    }
}

/// Why a module did not pass. `advice` says how to sign one that has no signature at all.
pub(crate) fn refusal(is_signed: bool, advice: &str) -> String {
    if is_signed {
        "its signature is not of this module by a key of --verify-key".to_owned()
    } else {
        format!("it is not signed, which --verify-key demands; {advice}")
    }
}

/// The signature in a bundle of `cosign sign-blob`, where cosign 3 puts it or else where cosign 2 does.
fn blob_signature(bundle: &[u8]) -> Option<Vec<u8>> {
    let bundle: Value = serde_json::from_slice(bundle).ok()?;
    decoded(&bundle["messageSignature"]["signature"])
        .or_else(|| decoded(&bundle["base64Signature"]))
}

/// Whether a bundle holds a signature of a file, whoever made it.
pub(crate) fn is_blob_bundle(bundle: &[u8]) -> bool {
    blob_signature(bundle).is_some()
}

/// The bundle that lies beside a module's file, if one does.
pub fn bundle_beside(module: &Path) -> Result<Option<Vec<u8>>, String> {
    let mut path = module.as_os_str().to_owned();
    path.push(BUNDLE_SUFFIX);
    let bundle = match fs::File::open(&path) {
        Ok(file) => read_within(file, MAX_BUNDLE_BYTES),
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => Err(error.to_string()),
    };
    match bundle {
        Ok(bundle) => Ok(Some(bundle)),
        Err(why) => Err(format!("cannot read {}: {why}", path.display())),
    }
}

impl ManifestSignature {
    /// Whether it names the manifest with this digest, whoever made it.
    pub(crate) fn names(&self, digest: &str) -> bool {
        self.subject == digest
    }

    /// Reads cosign 2's format, a "simple signing" payload.
    pub(crate) fn from_simple_signing(payload: Vec<u8>, signature: &str) -> Option<Self> {
        let claim: Value = serde_json::from_slice(&payload).ok()?;
        let subject = claim["critical"]["image"]["docker-manifest-digest"].as_str()?;
        Some(Self {
            message: payload,
            signature: STANDARD.decode(signature).ok()?,
            subject: subject.to_owned(),
        })
    }

    /// Reads cosign 3's format, an in-toto statement in a DSSE envelope.
    pub(crate) fn from_bundle(bundle: &[u8]) -> Option<Self> {
        let bundle: Value = serde_json::from_slice(bundle).ok()?;
        let envelope = &bundle["dsseEnvelope"];
        let payload = decoded(&envelope["payload"])?;
        let payload_type = envelope["payloadType"].as_str()?;
        let statement: Value = serde_json::from_slice(&payload).ok()?;
        if statement["predicateType"] != SIGNING_PREDICATE {
            return None;
        }
        let digits = statement["subject"][0]["digest"]["sha256"].as_str()?;
        // DSSE signs the payload together with this header.
        let header = format!(
            "DSSEv1 {} {payload_type} {} ",
            payload_type.len(),
            payload.len()
        );
        Some(Self {
            message: [header.into_bytes(), payload].concat(),
            signature: decoded(&envelope["signatures"][0]["sig"])?,
            subject: format!("sha256:{digits}"),
        })
    }
}

fn decoded(text: &Value) -> Option<Vec<u8>> {
    STANDARD.decode(text.as_str()?).ok()
}
