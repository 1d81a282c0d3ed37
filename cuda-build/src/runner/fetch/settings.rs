//! Reads Cargo's own settings for the network, from its variables and its files.

use crate::base::error::{Error, Result};
use crate::base::{cargo_run, env};
use std::path::PathBuf;
use std::time::Duration;

/// Cargo's defaults.
const RETRIES: u32 = 3;
const TIMEOUT_SECONDS: u32 = 30;

pub struct Settings {
    pub is_offline: bool,
    pub retries: u32,
    /// How long a server may say nothing.
    pub timeout: Duration,
    /// `http.proxy`, which holds over the usual variables.
    proxy: Option<String>,
    /// A file of certificates to trust beside the system's.
    pub certificates: Option<PathBuf>,
}

impl Settings {
    pub fn of_cargo() -> Result<Self> {
        let folder = cargo_run::folder();
        // The cause is left out, because it can quote a line that has a password.
        let cargo_config2::Config { net, http, .. } = cargo_config2::Config::load_with_cwd(&folder)
            .map_err(|error| Error::new(format!("cannot read Cargo's settings for the network: {error}")))?;
        Ok(Self {
            is_offline: net.offline == Some(true) || cargo_run::has_offline_flag(),
            retries: net.retry.unwrap_or(RETRIES),
            timeout: Duration::from_secs(http.timeout.filter(|&seconds| seconds > 0).unwrap_or(TIMEOUT_SECONDS).into()),
            proxy: http.proxy,
            certificates: http.cainfo.map(|file| folder.join(file)),
        })
    }

    /// The proxy for a scheme, as curl chooses it for Cargo. An empty `http.proxy` turns proxies off.
    pub fn proxy_for(&self, scheme: &str) -> Option<String> {
        let of_variables = || either_case(&format!("{scheme}_proxy")).or_else(|| either_case("all_proxy"));
        self.proxy.clone().or_else(of_variables).filter(|proxy| !proxy.is_empty())
    }

    /// The hosts and domains that are reached without a proxy.
    pub fn direct_hosts() -> Vec<String> {
        let list = either_case("no_proxy").unwrap_or_default();
        list.split([',', ' ']).filter(|host| !host.is_empty()).map(str::to_owned).collect()
    }
}

fn either_case(variable: &str) -> Option<String> {
    env::unwatched(variable).or_else(|| env::unwatched(&variable.to_ascii_uppercase()))
}
