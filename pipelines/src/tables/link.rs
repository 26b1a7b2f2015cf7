//! The keys of links to other processes, and of a `[[host]]`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Compression {
    Zstd,
    Jpeg,
    Png,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Qos {
    SensorData,
    Reliable,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected an endpoint such as \"tcp/127.0.0.1:7447\", or a list of them")]
pub(crate) enum Endpoints {
    One(String),
    Several(Vec<String>),
}

impl Endpoints {
    pub(crate) fn listed(written: &Option<Self>) -> Vec<String> {
        match written.clone() {
            Some(Self::One(endpoint)) => vec![endpoint],
            Some(Self::Several(endpoints)) => endpoints,
            None => Vec::new(),
        }
    }
}

/// A process that runs a part of the pipeline, with `--host NAME`. Without that flag, one process runs all of it.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct HostKeys {
    /// What `host` and `--host` call it.
    pub(crate) name: String,
    /// Where it listens, and so where the others reach it, such as "tls/10.0.0.2:7447". Of two hosts that pass frames, one needs it.
    pub(crate) listen: Option<Endpoints>,
    /// Makes it a pool: any number of processes may take its name and share its frames. `sim` takes there to be this many, from 1 to 64.
    pub(crate) workers: Option<usize>,
    /// The PEM certificate of the authority that signed the other hosts'.
    pub(crate) ca_file: Option<PathBuf>,
    /// Its own PEM certificate.
    pub(crate) cert_file: Option<PathBuf>,
    /// That certificate's key.
    pub(crate) key_file: Option<PathBuf>,
    /// Lets it use "tcp/" beyond loopback, where anyone who can reach it can read and send frames.
    #[serde(default)]
    pub(crate) insecure: bool,
    /// How the frames that it sends to other machines are compressed: "zstd", or pictures with loss as "jpeg". By default not at all.
    pub(crate) compression: Option<Compression>,
    /// The board that `sim` takes it for. By default `--board`.
    pub(crate) board: Option<String>,
    /// What `sim` takes its link to carry, in Mbit/s. 940 by default, as gigabit Ethernet does.
    pub(crate) link_mbit_s: Option<f64>,
    /// The delay that `sim` adds one way, in milliseconds. 0.2 by default.
    pub(crate) link_ms: Option<f64>,
}
