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

/// Added to a module's file name, this names the bundle that `cosign sign-blob --bundle` wrote for it.
pub(crate) const BUNDLE_SUFFIX: &str = ".sigstore.json";
pub(crate) const BUNDLE_BYTES: u64 = 64 << 10;
/// Tells a signature from an attestation, which the same key may have made of a module that it found wanting.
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

/// A signed claim about a manifest.
pub(crate) struct Signature {
    signed: Vec<u8>,
    signature: Vec<u8>,
    /// The digest that the signed text names.
    subject: String,
}

impl Keys {
    pub fn read(files: &[PathBuf]) -> Result<Self, String> {
        let mut keys = Vec::new();
        for file in files {
            let unusable = |why: &dyn std::fmt::Display| {
                format!("cannot use the key {}: {why}", file.display())
            };
            let pem = fs::read_to_string(file).map_err(|error| unusable(&error))?;
            let found = SubjectPublicKeyInfoDer::pem_slice_iter(
                pem.trim_start_matches('\u{feff}').as_bytes(),
            );
            let found = found
                .collect::<Result<Vec<_>, _>>()
                .ok()
                .filter(|found| !found.is_empty());
            keys.extend(
                found.ok_or_else(|| unusable(&"it holds no PEM public key, as cosign.pub does"))?,
            );
        }
        Ok(Self(keys.into()))
    }

    pub fn are_required(&self) -> bool {
        !self.0.is_empty()
    }

    /// Checks a module's own bytes against the bundle that came with them, if any did.
    pub fn check(&self, module: &[u8], bundle: Option<&[u8]>) -> Result<(), String> {
        let signature = |bundle: &[u8]| {
            let bundle: Value = serde_json::from_slice(bundle).ok()?;
            // As cosign 3 and cosign 2 write it.
            decoded(&bundle["messageSignature"]["signature"])
                .or_else(|| decoded(&bundle["base64Signature"]))
        };
        if !self.are_required()
            || bundle
                .and_then(signature)
                .is_some_and(|signature| self.made(&signature, module))
        {
            return Ok(());
        }
        Err(Self::refusal(
            bundle.is_some(),
            &format!("run `cosign sign-blob --bundle FILE{BUNDLE_SUFFIX} FILE` before shipping it"),
        ))
    }

    pub(crate) fn vouch_for_manifest(
        &self,
        digest: &str,
        Signature {
            signed,
            signature,
            subject,
        }: &Signature,
    ) -> bool {
        subject == digest && self.made(signature, signed)
    }

    pub(crate) fn refusal(is_signed: bool, advice: &str) -> String {
        match is_signed {
            true => "its signature is not of this module by a key of --verify-key".to_owned(),
            false => format!("it is not signed, which --verify-key demands; {advice}"),
        }
    }

    fn made(&self, signature: &[u8], message: &[u8]) -> bool {
        let mut keys = self
            .0
            .iter()
            .filter_map(|key| RawPublicKeyEntity::try_from(key).ok());
        keys.any(|key| {
            ALGORITHMS
                .iter()
                .any(|algorithm| key.verify_signature(*algorithm, message, signature).is_ok())
        })
    }
}

/// The bundle that lies beside a module's file, if one does.
pub fn bundle_beside(module: &Path) -> Result<Option<Vec<u8>>, String> {
    let mut path = module.as_os_str().to_owned();
    path.push(BUNDLE_SUFFIX);
    match fs::File::open(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        file => file
            .map_err(|error| error.to_string())
            .and_then(|file| crate::read_within(file, BUNDLE_BYTES))
            .map(Some),
    }
    .map_err(|why| format!("cannot read {}: {why}", path.display()))
}

impl Signature {
    /// cosign 2's: a "simple signing" payload.
    pub(crate) fn simple(payload: Vec<u8>, signature: &str) -> Option<Self> {
        let claim: Value = serde_json::from_slice(&payload).ok()?;
        let subject = claim["critical"]["image"]["docker-manifest-digest"]
            .as_str()?
            .to_owned();
        Some(Self {
            signed: payload,
            signature: STANDARD.decode(signature).ok()?,
            subject,
        })
    }

    /// cosign 3's: an in-toto statement in a DSSE envelope.
    pub(crate) fn in_bundle(bundle: &[u8]) -> Option<Self> {
        let bundle: Value = serde_json::from_slice(bundle).ok()?;
        let envelope = &bundle["dsseEnvelope"];
        let (payload, of_type) = (
            decoded(&envelope["payload"])?,
            envelope["payloadType"].as_str()?,
        );
        let statement = serde_json::from_slice(&payload)
            .ok()
            .filter(|it: &Value| it["predicateType"] == SIGNING_PREDICATE)?;
        let subject = format!(
            "sha256:{}",
            statement["subject"][0]["digest"]["sha256"].as_str()?
        );
        let signed = [
            format!("DSSEv1 {} {of_type} {} ", of_type.len(), payload.len()).into_bytes(),
            payload,
        ]
        .concat();
        Some(Self {
            signed,
            signature: decoded(&envelope["signatures"][0]["sig"])?,
            subject,
        })
    }
}

fn decoded(text: &Value) -> Option<Vec<u8>> {
    STANDARD.decode(text.as_str()?).ok()
}
