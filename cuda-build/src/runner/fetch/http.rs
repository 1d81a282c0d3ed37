//! Makes one attempt at a download, and checks its bytes as they come.

use super::failure::Failure;
use super::pin::{Hash, Pin};
use super::place::Url;
use super::settings::Settings;
use crate::base::error::Error;
use crate::base::sync::Memo;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

const BUFFER_BYTES: usize = 1 << 16;
/// A server that sends less than this on average has stalled, although it is never silent for long.
const LEAST_BYTES_PER_SECOND: u64 = 1 << 10;

pub struct Client {
    settings: Settings,
    /// By scheme, because each has its own proxy.
    agents: Memo<String, Result<Agent, Failure>>,
}

/// Why an attempt has failed.
pub enum Setback {
    /// Another attempt may succeed.
    Passing(String),
    Lasting(Failure),
}

/// Where the bytes go.
pub struct Destination<'a> {
    pub file: &'a mut dyn Write,
    pub path: &'a Path,
    /// It is told the size of each part.
    pub progress: &'a mut dyn FnMut(u64),
}

impl Client {
    pub fn new(settings: Settings) -> Self {
        Self { settings, agents: Memo::default() }
    }

    pub fn get(&self, url: &Url, pin: &Pin, destination: Destination<'_>) -> Result<(), Setback> {
        let scheme = url.with_secrets().split(':').next().unwrap_or_default();
        let agent = self.agents.get(scheme.to_owned(), || self.agent(scheme)).map_err(Setback::Lasting)?;
        let longest = self.settings.timeout + Duration::from_secs(pin.size / LEAST_BYTES_PER_SECOND);
        let request = agent.get(url.with_secrets()).config().timeout_recv_body(Some(longest)).build();
        let body = request.call().map_err(|error| setback(url, error))?.into_body();

        let mismatch = |how: String| Err(Setback::Lasting(Failure::mismatch(url, &how)));
        let other_size = |size: &dyn std::fmt::Display| mismatch(format!("it has {size} bytes, and not {}", pin.size));
        if let Some(size) = body.content_length().filter(|&size| size != pin.size) {
            return other_size(&size);
        }
        let mut reader = body.into_reader();
        let mut sha256 = ring::digest::Context::new(&ring::digest::SHA256);
        let mut blake3 = blake3::Hasher::new();
        let mut buffer = vec![0; BUFFER_BYTES];
        loop {
            let part = match reader.read(&mut buffer).map_err(|error| setback(url, error.into()))? {
                0 => break,
                count => &buffer[..count],
            };
            sha256.update(part);
            if blake3.update(part).count() > pin.size {
                return other_size(&"more");
            }
            let unwritable = |error| Error::io("write", destination.path)(error).with_remedy("free some space");
            destination.file.write_all(part).map_err(|error| Setback::Lasting(unwritable(error).into()))?;
            (destination.progress)(part.len() as u64);
        }
        let sha256 = Hash::of_sha256(sha256.finish());
        if blake3.count() != pin.size {
            return other_size(&blake3.count());
        }
        if Some(sha256) != pin.sha256 || blake3.finalize() != pin.blake3.0 {
            return mismatch(format!("its hash differs (its SHA-256 is {sha256})"));
        }
        Ok(())
    }

    fn agent(&self, scheme: &str) -> Result<Agent, Failure> {
        let timeout = Some(self.settings.timeout);
        #[allow(
            deprecated,
            reason = "the other provider takes minutes to compile, and it is the hashes that guard these public bytes"
        )]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::Specific(Arc::new(self.certificates())))
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = Agent::config_builder()
            .user_agent(concat!("cuda-build/", env!("CARGO_PKG_VERSION")))
            .proxy(self.settings.proxy_for(scheme).map(|address| proxy(&address)).transpose()?)
            .tls_config(tls.build())
            .timeout_resolve(timeout)
            .timeout_connect(timeout)
            .timeout_recv_response(timeout)
            .timeout_per_read(timeout)
            .timeout_per_write(timeout);
        Ok(config.build().into())
    }

    /// A certificate that cannot be read is one that no server is trusted by.
    fn certificates(&self) -> Vec<Certificate<'static>> {
        let mut found = rustls_native_certs::load_native_certs().certs;
        if let Some(file) = &self.settings.certificates {
            found.extend(rustls_native_certs::load_certs_from_paths(Some(file), None).certs);
        }
        found.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
    }
}

fn proxy(address: &str) -> Result<Proxy, Failure> {
    use ureq::ProxyProtocol::{Http, Https};

    let unusable =
        || Failure::Unavailable("the proxy that is set is not one for HTTP; give it as http://host:port".into());
    let given =
        Proxy::new(address).ok().filter(|proxy| matches!(proxy.protocol(), Http | Https)).ok_or_else(unusable)?;
    let mut proxy = Proxy::builder(given.protocol()).host(given.host()).port(given.port());
    if let Some(username) = given.username() {
        proxy = proxy.username(username);
    }
    if let Some(password) = given.password() {
        proxy = proxy.password(password);
    }
    // For curl, a name stands for its subdomains too, with or without a dot before it.
    for host in Settings::direct_hosts() {
        let name = host.trim_start_matches("*.").trim_start_matches('.');
        proxy = proxy.no_proxy(name).no_proxy(&format!(".{name}"));
    }
    proxy.build().map_err(|_| unusable())
}

/// An error is quoted only if it cannot have an address in it.
fn setback(url: &Url, error: ureq::Error) -> Setback {
    use ureq::Error as Http;

    let passing = |why: &dyn std::fmt::Display| Setback::Passing(format!("cannot download {url}: {why}"));
    let lasting = |why: &str| Setback::Lasting(Failure::Unavailable(format!("cannot download {url}: {why}")));
    let untrusted = |error: &dyn std::fmt::Display| {
        lasting(&format!("{error}; if the server's certificate is a private one, name it in CARGO_HTTP_CAINFO"))
    };
    match error {
        Http::StatusCode(status @ (408 | 429 | 500..)) => passing(&format!("the server answers with {status}")),
        Http::StatusCode(status) => lasting(&format!("the server answers with {status}")),
        Http::Timeout(_) => passing(&"the server has stalled"),
        Http::HostNotFound => passing(&"the host is not found"),
        Http::ConnectionFailed => passing(&"the connection failed"),
        Http::ConnectProxyFailed(_) => passing(&"the proxy refuses the connection"),
        Http::Rustls(error) => untrusted(&error),
        Http::Io(error) if error.get_ref().is_some_and(|cause| cause.is::<rustls::Error>()) => untrusted(&error),
        Http::Io(error) if error.kind() == io::ErrorKind::UnexpectedEof => passing(&"the connection was cut"),
        Http::Io(error) => passing(&error),
        Http::TooManyRedirects | Http::RedirectFailed => lasting("its redirects lead nowhere"),
        Http::Http(_) | Http::BadUri(_) => lasting("the address is malformed"),
        _ => passing(&"the server's answer is malformed"),
    }
}
