//! A `uri` with its `${VARIABLES}` filled in, which may then hold secrets.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::secrets;

/// What cannot stand in a user's name or password. `%` stays, for one that is escaped already.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':').remove(b'%');
/// Masking anything shorter would garble a message, and protect nothing.
const SHORTEST_SECRET: usize = 3;

/// It shows itself without its secrets.
#[derive(Clone, PartialEq)]
pub(crate) struct Address {
    written: String,
    expanded: String,
    values: Vec<String>,
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

impl Address {
    /// Fails with the name of a variable that is not set.
    pub(super) fn expand(written: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let mut address = Self { written: written.into(), expanded: String::new(), values: Vec::new() };
        let mut rest = written;
        while let Some((before, after)) = rest.split_once("${") {
            address.expanded += before;
            rest = after;
            match after.split_once('}').filter(|(name, _)| is_name(name)) {
                _ if before.ends_with('$') => address.expanded += "{",
                None => address.expanded += "${",
                Some((name, after)) => {
                    address.insert(variable(name).ok_or(name)?, after);
                    rest = after;
                }
            }
        }
        address.expanded += rest;
        Ok(address)
    }

    fn insert(&mut self, value: String, after: &str) {
        let follows_scheme = self.expanded.rsplit_once("://").is_some_and(|(_, user)| !user.contains(['/', '@', ' ']));
        let precedes_host = after.split(['/', ' ']).next().is_some_and(|rest| rest.contains('@'));
        if follows_scheme && precedes_host {
            self.expanded.extend(utf8_percent_encode(&value, ESCAPED));
        } else {
            self.expanded += &value;
        }
        self.values.push(value);
    }

    /// For the library or program that opens it, and for nobody else.
    pub(super) fn reveal(&self) -> &str {
        &self.expanded
    }

    /// Another program's message, which may repeat any part of the address.
    pub(super) fn scrub(&self, message: &str) -> String {
        let found = secrets::find(&self.expanded).into_iter().map(|span| &self.expanded[span]);
        let secrets = found.chain(self.values.iter().map(String::as_str));
        let mut words: Vec<&str> = secrets.flat_map(|secret| secret.split([' ', ':', '"', '\'', '!'])).collect();
        words.retain(|word| word.len() >= SHORTEST_SECRET);
        words.sort_by_key(|word| std::cmp::Reverse(word.len()));
        words.iter().fold(secrets::redact(message), |message, word| message.replace(word, "***"))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // On one line, as a description is masked to the end of its line.
        write!(f, "{:?}", secrets::redact(&self.written.replace('\n', " ")))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(written: &str) -> Result<Address, String> {
        Address::expand(written, |name| (name == "SECRET").then(|| "p@ss/word".into()))
    }

    #[test]
    fn a_variable_is_escaped_only_as_a_password_and_is_never_shown() {
        for (written, expanded) in [
            ("rtsp://me:${SECRET}@camera/s", "rtsp://me:p%40ss%2Fword@camera/s"),
            (
                "gst:rtspsrc location=rtsp://camera user-pw=${SECRET}",
                "gst:rtspsrc location=rtsp://camera user-pw=p@ss/word",
            ),
            ("$${SECRET} ${not a name} $5", "${SECRET} ${not a name} $5"),
        ] {
            let address = expand(written).unwrap();
            assert_eq!(address.reveal(), expanded);
            assert!(!format!("{address} {}", address.scrub(expanded)).contains("word"));
        }
        assert_eq!(expand("${SECRET}${OTHER}").unwrap_err(), "OTHER");
    }
}
