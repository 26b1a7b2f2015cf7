//! `run --view`: the running pipeline in a browser, and the JSON interface that the page uses.

mod api;
mod guard;
mod parameters;
mod samples;
mod shading;
mod snapshots;
mod status;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use api::Api;
use clap::Args;
use guard::Guard;
use planeflow_pipelines::{Control, Error};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::edits::Edits;
use crate::{Diagnostic, http};

#[derive(Args)]
#[command(next_help_heading = "Live view")]
pub(crate) struct ViewArguments {
    /// Shows the run in a browser, at this address, or at this port of loopback, or else at a free one
    #[arg(long, value_name = "ADDRESS", num_args = 0..=1, default_missing_value = "0", value_parser = http::address)]
    view: Option<SocketAddr>,
    /// Serves it with TLS, under this PEM certificate
    #[arg(long, value_name = "FILE", requires_all = ["view", "view_key_file"])]
    view_cert_file: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, value_name = "FILE", requires = "view_cert_file")]
    view_key_file: Option<PathBuf>,
    /// Allows an address beyond loopback with no TLS, where others on the network can read the token and the pictures
    #[arg(long, requires = "view")]
    view_insecure: bool,
    /// A name by which browsers reach this machine, beside its addresses
    #[arg(long, value_name = "NAME", requires = "view")]
    view_name: Vec<String>,
}

pub(crate) struct Served {
    /// With its token.
    pub(crate) address: String,
    api: Arc<Api>,
}

fn tls(certificate: &Path, key: &Path) -> Result<ServerConfig, Box<dyn std::error::Error>> {
    let chain = CertificateDer::pem_file_iter(certificate)?.collect::<Result<_, _>>()?;
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but the other provider takes minutes to build")]
    let builder = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    Ok(builder
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_file(key)?)?)
}

impl ViewArguments {
    pub(crate) fn is_asked(&self) -> bool {
        self.view.is_some()
    }

    pub(crate) fn start(&self, control: &Control, edits: &Arc<Edits>) -> Result<Option<Served>, Diagnostic> {
        let Some(address) = self.view else { return Ok(None) };
        let unusable = |error| {
            Diagnostic::new(
                format!("cannot use --view-cert-file and --view-key-file: {error}"),
                "give a PEM certificate and its key",
            )
        };
        let tls = self
            .view_cert_file
            .as_ref()
            .zip(self.view_key_file.as_ref())
            .map(|(certificate, key)| tls(certificate, key).map(Arc::new));
        let tls = tls.transpose().map_err(unusable)?;
        if !address.ip().is_loopback() && tls.is_none() && !self.view_insecure {
            return Err(Diagnostic::new(
                format!("{address} is beyond loopback, where others could read the pictures"),
                "use an SSH tunnel, or give --view-cert-file and --view-key-file, or --view-insecure",
            ));
        }
        let scheme = if tls.is_some() { "https" } else { "http" };
        let guard = Guard::new(scheme, self.view_name.clone())?;
        let token = guard.token.clone();
        let api = Arc::new(Api::new(control.clone(), edits.clone()));
        let theirs = api.clone();
        let answer = move |request: &http::Request| {
            guard.admit(request).map_or_else(|refusal| refusal, |path| theirs.answer(request, path))
        };
        let bound = http::serve(address, tls, answer).map_err(|error| {
            Diagnostic::new(
                format!("cannot serve the view at {address}: {error}"),
                "give --view a free port, or no address",
            )
        })?;
        let host = self.view_name.first().map_or(bound.to_string(), |name| format!("{name}:{}", bound.port()));
        Ok(Some(Served { address: format!("{scheme}://{host}/{token}/"), api }))
    }
}

impl Served {
    /// Lets any page that is open learn how the run ended.
    pub(crate) fn end(&self, error: Option<&Error>) {
        self.api.end(error.map(|error| error.message().into()).unwrap_or_default());
    }
}
