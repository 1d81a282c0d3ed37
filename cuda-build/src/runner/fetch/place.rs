//! Says where a pinned file is to be had, and names that place without its secrets.

use super::pin::Pin;
use crate::base::error::{Result, bail};
use crate::base::{cargo_run, env};
use std::fmt;
use std::path::PathBuf;

pub const MIRROR_VARIABLE: &str = "CUDA_BUILD_MIRROR";

/// It displays without a user, a password or a query.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Url(String);

/// What takes the place of every crate's URL.
pub enum Mirror {
    Url(Url),
    Folder(PathBuf),
}

impl Url {
    /// `None` unless the text is an address for HTTP.
    pub fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text.trim().split_once("://")?;
        let scheme = scheme.to_ascii_lowercase();
        let is_plain = !rest.is_empty() && !rest.starts_with('/') && rest.chars().all(|c| c.is_ascii_graphic());
        (is_plain && ["http", "https"].contains(&scheme.as_str())).then(|| Self(format!("{scheme}://{rest}")))
    }

    /// The address of a file in this folder. A query, which may be a token, stays at the end.
    pub fn of(&self, pin: &Pin) -> Self {
        let (folder, query) = self.0.split_at(self.0.find('?').unwrap_or(self.0.len()));
        Self(format!("{}/{}{query}", folder.trim_end_matches('/'), pin.file_name()))
    }

    /// The whole text, which must not be shown.
    #[cfg(feature = "download")]
    pub fn with_secrets(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, rest) = self.0.split_once("://").unwrap_or_default();
        // A password may have any character that should have been escaped, so all before the last `@` goes.
        let start = rest.rfind('@').map_or(0, |at| at + 1);
        let end = rest.find(['?', '#']).unwrap_or(rest.len());
        write!(f, "{scheme}://{}", rest.get(start..end).unwrap_or("..."))
    }
}

impl Mirror {
    pub fn from_environment() -> Result<Option<Self>> {
        let Some(value) = env::var(MIRROR_VARIABLE) else { return Ok(None) };
        let value = value.trim_matches('"');
        if let Some(url) = Url::parse(value) {
            return Ok(Some(Self::Url(url)));
        }
        let folder = value.strip_prefix("file://").unwrap_or(value);
        if folder.contains("://") {
            bail!("{MIRROR_VARIABLE} is neither a folder nor a URL; start a URL with https://, and escape its spaces");
        }
        Ok(Some(Self::Folder(cargo_run::folder().join(folder))))
    }
}

#[test]
fn a_url_is_shown_without_its_secrets() {
    let pin = Pin::of(b"");
    for (text, shown) in [
        ("HTTPS://me:secret@host/v1/?token=secret", "https://host/v1"),
        ("http://me:sec/ret@host:80", "http://host:80"),
        ("http://host/a#secret", "http://host/a"),
    ] {
        assert!(Url::parse(text).unwrap().of(&pin).to_string().starts_with(shown), "{text}");
        assert!(!Url::parse(text).unwrap().of(&pin).to_string().contains("ret"), "{text}");
    }
    assert_eq!(Url::parse("http://me:se?cret@host").unwrap().to_string(), "http://...");
    assert!(["ftp://host", "host/a", "http:///a", "http://a b"].into_iter().all(|text| Url::parse(text).is_none()));
}
