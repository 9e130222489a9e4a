//! Which servers' certificates are believed.

use std::sync::{Arc, LazyLock};

use anyhow::Result;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, CryptoProvider},
    pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime},
    server::ParsedCertificate,
};
use x509_parser::certificate::X509Certificate;

use crate::text;

#[allow(deprecated, reason = "it is the provider that the chat libraries use too")]
static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(crypto::ring::default_provider()));

static BUNDLED: LazyLock<RootCertStore> =
    LazyLock::new(|| webpki_roots::TLS_SERVER_ROOTS.iter().cloned().collect());

/// Reading it costs time and memory, so that waits until the bundled roots first fall short.
static SYSTEM: LazyLock<SystemStore> = LazyLock::new(SystemStore::load);

struct SystemStore {
    roots: RootCertStore,
    fingerprints: Vec<String>,
}

impl SystemStore {
    fn load() -> Self {
        let found = rustls_native_certs::load_native_certs();
        for error in &found.errors {
            tracing::warn!("cannot read the system's certificates or SSL_CERT_FILE: {error}");
        }
        let fingerprints = found.certs.iter().map(text::long_digest).collect();
        let mut roots = RootCertStore::empty();
        let (_, unreadable) = roots.add_parsable_certificates(found.certs);
        if unreadable > 0 {
            tracing::warn!("{unreadable} of the system's certificates are malformed, and unused");
        }
        Self { roots, fingerprints }
    }
}

#[derive(Debug)]
pub enum Trust {
    /// The bundled certificate authorities and the system's.
    Authorities,
    /// Only the certificate with this fingerprint, which an owner has accepted.
    Pinned(String),
    /// For looking at a certificate, and never for a request that carries anything.
    Anything,
}

impl Trust {
    pub fn client_config(self) -> Result<ClientConfig> {
        let mut config = ClientConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(self))
            .with_no_client_auth();
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(config)
    }
}

fn verify_with_authorities(
    certificate: &CertificateDer<'_>,
    intermediates: &[CertificateDer<'_>],
    name: &ServerName<'_>,
    now: UnixTime,
) -> Result<(), Error> {
    let parsed = ParsedCertificate::try_from(certificate)?;
    let algorithms = PROVIDER.signature_verification_algorithms.all;
    let chains_to = |roots: &RootCertStore| {
        verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, algorithms)
    };
    if let Err(bundled_error) = chains_to(&BUNDLED) {
        // OpenSSL marks a self-signed certificate as an authority's, and no chain may end in one of
        // those. Like OpenSSL, this believes it if that very certificate is in the store.
        let is_listed = SYSTEM.fingerprints.contains(&text::long_digest(certificate))
            && parse(certificate)?.validity().is_valid();
        match chains_to(&SYSTEM.roots) {
            Ok(()) => {}
            Err(_) if is_listed => {}
            Err(Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
                return Err(bundled_error);
            }
            Err(error) => return Err(error),
        }
    }
    verify_server_name(&parsed, name)
}

fn parse<'a>(certificate: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, Error> {
    let parsed = x509_parser::parse_x509_certificate(certificate);
    Ok(parsed.map_err(|_| CertificateError::BadEncoding)?.1)
}

/// Signatures are checked against the bare key, because rustls cannot read the version 1
/// certificates that many home devices have.
fn public_key<'a>(
    certificate: &'a CertificateDer<'_>,
) -> Result<SubjectPublicKeyInfoDer<'a>, Error> {
    Ok(parse(certificate)?.tbs_certificate.subject_pki.raw.into())
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self {
            Self::Authorities => verify_with_authorities(certificate, intermediates, name, now)?,
            Self::Pinned(fingerprint) if *fingerprint != text::long_digest(certificate) => {
                return Err(Error::General(
                    "its certificate is not the one that was allowed".into(),
                ));
            }
            Self::Pinned(_) | Self::Anything => {}
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(certificate)?;
        let key = webpki::RawPublicKeyEntity::try_from(&key)
            .map_err(|_| CertificateError::BadEncoding)?;
        // In TLS 1.2 one scheme can stand for several algorithms, one for each curve.
        let is_valid = (PROVIDER.signature_verification_algorithms.mapping.iter())
            .filter(|(scheme, _)| *scheme == signed.scheme)
            .flat_map(|(_, algorithms)| *algorithms)
            .any(|algorithm| key.verify_signature(*algorithm, message, signed.signature()).is_ok());
        is_valid
            .then(HandshakeSignatureValid::assertion)
            .ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature_with_raw_key(
            message,
            &public_key(certificate)?,
            signed,
            &PROVIDER.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}
