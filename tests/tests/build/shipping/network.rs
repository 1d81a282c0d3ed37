//! Downloads follow the machine's settings: a mirror, a proxy, certificates, and Cargo's own.

use super::server::{Answer, Server};
use super::{Published, files_in};
use crate::tools::run;
use cuda_tests::assert_has;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

#[test]
fn a_mirror_takes_the_place_of_the_crates_url() {
    let published = Published::bundle();
    let dist = published.author.beside("dist");
    let mirror = Server::start(dist.clone());
    let with_secrets = format!("{}?key=secret", mirror.url.replace("://", "://me:secret@"));
    let from = |mirror: &str| published.user().with("CUDA_BUILD_MIRROR", mirror);
    for place in [&with_secrets, dist.to_str().unwrap(), &format!("file://{}", dist.display()), "../dist"] {
        assert!(!from(place).build().text.contains("secret"));
    }
    assert_has(&mirror.requests()[0].to_lowercase(), &["?key=secret http", "authorization: basic"]);

    for answer in [Answer::Status(403), Answer::Altered] {
        mirror.answer(&[answer]);
        assert!(!from(&with_secrets).fails(&[&mirror.url]).contains("secret"));
    }
    assert!(!from("ftp://me:secret@host").fails(&["CUDA_BUILD_MIRROR is neither"]).contains("secret"));
    from("/nowhere").fails(&["cannot read /nowhere/", "cargo fatbin fetch --out"]);
    std::fs::write(&files_in(&dist)[0], "<html>").unwrap();
    published.with_toolkit().with("CUDA_BUILD_MIRROR", &dist).fails(&["is not the file that the crate pins"]);
    assert!(published.server.requests().is_empty());
}

#[test]
fn a_proxy_is_used_as_cargo_would_use_it() {
    let published = Published::bundle();
    let proxy = Server::start(published.author.beside("dist"));
    let address = proxy.url.replace("://", "://me:secret@").replace("/v1/", "");
    let is_proxied = |variables: &[(&str, &str)]| {
        proxy.answer(&[]);
        variables.iter().fold(published.user(), |user, (name, value)| user.with(name, value)).build();
        proxy.requests().iter().any(|request| request.starts_with(&format!("GET {}", published.server.url)))
    };
    assert!(is_proxied(&[("http_proxy", &address)]) && is_proxied(&[("CARGO_HTTP_PROXY", &address)]));
    assert_has(&proxy.requests()[0].to_lowercase(), &["proxy-authorization: basic"]);
    assert!(!is_proxied(&[("https_proxy", &address)]));
    assert!(!is_proxied(&[("ALL_PROXY", &address), ("no_proxy", "example.com, 127.0.0.1")]));

    proxy.answer(&[Answer::Status(407)]);
    assert!(!published.user().with("http_proxy", &address).fails(&["407"]).contains("secret"));
    published.author.write("../.cargo/config.toml", format!("http.proxy = '{address}'"));
    assert!(is_proxied(&[]));
    published.author.write("../.cargo/config.toml", format!("http.proxy = '{address}"));
    assert!(!published.user().fails(&["Cargo's settings"]).contains("secret"));
}

#[test]
fn an_offline_build_asks_no_server() {
    let published = Published::bundle();
    let user = published.user();
    user.with("CARGO_NET_OFFLINE", "true").fails(&["the build is offline", "cargo fatbin fetch"]);
    user.write("../.cargo/config.toml", "\u{feff}[net]\r\noffline = true\r\n");
    user.fails(&["the build is offline"]);
    assert!(published.server.requests().is_empty());
    user.with("CARGO_NET_OFFLINE", "false").build();
    user.cleaned().build();
}

#[test]
fn a_server_is_trusted_by_the_systems_certificates_or_by_cargos() {
    let published = Published::bundle();
    let home = published.author.beside("");
    let make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    run(Command::new("sh").args(["-c", make]).current_dir(&home));
    let serve = "import http.server as h, os, ssl, sys, threading
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain('cert.pem', 'key.pem')
os.chdir('dist')
server = h.HTTPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler)
server.socket = context.wrap_socket(server.socket, server_side=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()";
    let mut python = Command::new("python3");
    python.args(["-c", serve]).current_dir(&home).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = python.spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();

    let user = || published.user().with("CUDA_BUILD_MIRROR", format!("https://127.0.0.1:{port}"));
    user().fails(&["certificate", "CARGO_HTTP_CAINFO"]);
    for variable in ["SSL_CERT_FILE", "CARGO_HTTP_CAINFO"] {
        user().with(variable, home.join("cert.pem")).build();
    }
    server.wait().unwrap();
}
