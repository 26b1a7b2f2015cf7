//! From an `mqtt://` address and a sink's keys to the way to a broker.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rumqttc::{LastWill, MqttOptions, QoS, TlsConfiguration, Transport};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

use crate::Error;
use crate::io::address::Address;

const USUAL_BACKLOG: usize = 10_000;
/// A broker that has not answered for about twice this long is away.
const KEEP_ALIVE: Duration = Duration::from_secs(5);
/// The most that the protocol allows.
const LARGEST_PACKET: usize = (1 << 28) - 1;
pub(super) const OFFLINE: &str = "offline";

/// What only an MQTT sink heeds, so that `--output` can put a file in its place.
#[derive(Clone, Default)]
pub(crate) struct BrokerKeys {
    pub(crate) backlog: Option<usize>,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) client_files: Option<[PathBuf; 2]>,
}

pub(super) struct Broker {
    pub(super) address: Address,
    pub(super) options: MqttOptions,
    pub(super) topic: String,
    pub(super) status_topic: String,
    pub(super) backlog: usize,
}

fn pem_error(path: &Path, error: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot use {path:?}: {error}"), "give a PEM file, with its `-----BEGIN` line and no passphrase")
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let all = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    Some(all.map_err(|error| pem_error(path, error))?)
        .filter(|all| !all.is_empty())
        .ok_or_else(|| pem_error(path, "it has no certificate"))
}

fn tls(keys: &BrokerKeys) -> Result<ClientConfig, Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match &keys.ca_file {
        Some(path) => certificates(path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but the other provider takes minutes to build")]
    let builder = ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().map_err(Error::internal)?.with_root_certificates(roots);
    let Some([certificate, key]) = &keys.client_files else { return Ok(builder.with_no_client_auth()) };
    let secret = PrivateKeyDer::from_pem_file(key).map_err(|error| pem_error(key, error))?;
    builder.with_client_auth_cert(certificates(certificate)?, secret).map_err(|error| pem_error(key, error))
}

impl Broker {
    pub(super) fn new(address: &Address, keys: &BrokerKeys) -> Result<Self, Error> {
        let refuse = |problem: &str| {
            Error::new(format!("{address} {problem}"), "write it as in `mqtts://USER:${PASSWORD}@HOST:8883/shop/door`")
        };
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (scheme, rest) = address.reveal().split_once("://").ok_or_else(|| refuse("has no `//`"))?;
        let is_secure = scheme.eq_ignore_ascii_case("mqtts");
        // Up to the last `@`, since people leave `@` and `/` in a password unescaped.
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (server, topic) = rest.split_once('/').unwrap_or((rest, ""));
        let (host, port) = match server.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
            Some((host, port)) => (host, port.parse().map_err(|_| refuse("has a port that is no number"))?),
            None => (server, if is_secure { 8883 } else { 1883 }),
        };
        let topic = decoded(topic.trim_end_matches('/'));
        if host.is_empty() || topic.is_empty() {
            return Err(refuse("lacks a host or a topic"));
        } else if topic.contains(['+', '#', '?', '\0']) || topic.len() > 1000 {
            return Err(refuse("has `+`, `#` or `?` in its topic, or one of over 1000 bytes"));
        } else if !is_secure && (keys.ca_file.is_some() || keys.client_files.is_some()) {
            return Err(Error::new(format!("{address} has certificates, but no TLS"), "start it with `mqtts://`"));
        }
        let status_topic = format!("{topic}/status");
        let mut options = MqttOptions::new(format!("planeflow{:012x}", fastrand::u64(..1 << 48)), host, port);
        options.set_keep_alive(KEEP_ALIVE).set_max_packet_size(1 << 10, LARGEST_PACKET);
        options.set_last_will(LastWill::new(&status_topic, OFFLINE, QoS::AtLeastOnce, true));
        if !login.is_empty() {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            options.set_credentials(decoded(user), decoded(password));
        }
        if is_secure {
            options.set_transport(Transport::Tls(TlsConfiguration::Rustls(Arc::new(tls(keys)?))));
        }
        Ok(Self {
            address: address.clone(),
            options,
            topic,
            status_topic,
            backlog: keys.backlog.unwrap_or(USUAL_BACKLOG),
        })
    }
}
