//! Who is let in.

use std::net::IpAddr;

use subtle::ConstantTimeEq;

use crate::Diagnostic;
use crate::http::{Request, Response};

const TOKEN_VARIABLE: &str = "PLANEFLOW_VIEW_TOKEN";
const TOKEN_BYTES: usize = 16;

pub(super) struct Guard {
    pub(super) token: String,
    scheme: &'static str,
    names: Vec<String>,
}

impl Guard {
    pub(super) fn new(scheme: &'static str, names: Vec<String>) -> Result<Self, Diagnostic> {
        let mut random = [0_u8; TOKEN_BYTES];
        getrandom::fill(&mut random)
            .map_err(|error| Diagnostic::new(format!("there is no randomness: {error}"), "try again"))?;
        let token =
            std::env::var(TOKEN_VARIABLE).unwrap_or_else(|_| random.iter().map(|byte| format!("{byte:02x}")).collect());
        if token.len() < 2 * TOKEN_BYTES || !token.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(Diagnostic::new(
                format!("{TOKEN_VARIABLE} is no token"),
                "give 32 or more letters and digits, as `openssl rand -hex 16` does",
            ));
        }
        Ok(Self { token, scheme, names })
    }

    /// A foreign name may be a stranger's, which has been pointed at this machine. The port may be a tunnel's.
    fn is_ours(&self, host: &str, request: &Request) -> bool {
        let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
        match name.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(ip) => ip.is_loopback() || ip.is_unspecified() || ip == request.local.ip().to_canonical(),
            Err(_) => name == "localhost" || self.names.iter().any(|own| own.eq_ignore_ascii_case(name)),
        }
    }

    /// The path below the token, which is the path's first part or is a bearer's.
    pub(super) fn admit<'a>(&self, request: &'a Request) -> Result<&'a str, Response> {
        let host = request.header("host").unwrap_or_default();
        let is_token = |text: &str| bool::from(text.as_bytes().ct_eq(self.token.as_bytes()));
        let path = request.path.trim_start_matches('/');
        let bearer = request.header("authorization").and_then(|value| value.strip_prefix("Bearer "));
        match path.split_once('/') {
            _ if !self.is_ours(host, request) => {
                Err(Response::text(403, "that Host is not ours; --view-name adds one"))
            }
            _ if request.header("origin").is_some_and(|origin| origin != format!("{}://{host}", self.scheme)) => {
                Err(Response::text(403, "that Origin is not ours"))
            }
            Some((first, rest)) if is_token(first) => Ok(rest),
            _ if bearer.is_some_and(is_token) => Ok(path),
            _ => Err(Response::text(401, "use the whole address that planeflow printed")),
        }
    }
}
