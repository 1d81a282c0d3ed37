//! What an author prepares reaches a user who compiles nothing.

mod configurations;
mod downloads;
mod libraries;
mod network;
mod release;
mod server;

use crate::K;
use crate::project::Project;
use cuda_build::__private::Destination;
use serde_json::Value;
use server::Server;
use std::fs;
use std::path::{Path, PathBuf};

/// A crate whose pieces are on a server.
struct Published {
    author: Project,
    server: Server,
}

impl Published {
    /// The bundle `k`, with one piece.
    fn bundle() -> Self {
        Self::new(Project::new("", &[("k.cu", K)]))
    }

    fn new(author: Project) -> Self {
        let server = Server::start(author.beside("dist"));
        author.prepare_for(&Destination::Server { url: server.url.clone(), folder: author.beside("dist") });
        Self { author, server }
    }

    /// The crate on a new machine that has a toolkit.
    fn with_toolkit(&self) -> Project {
        let project = self.author.cleaned();
        let project = project.with("CUDA_BUILD_CACHE", project.out.with_extension("cache"));
        let proxies = ["http_proxy", "https_proxy", "all_proxy", "no_proxy", "cargo_http_proxy", "cargo_net_offline"];
        proxies.iter().fold(project, |project, name| project.without(name).without(&name.to_uppercase()))
    }

    /// The crate on a new machine that has none.
    fn user(&self) -> Project {
        self.with_toolkit().without_toolkit()
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

/// The files in a machine's cache that hold anything.
fn cached(project: &Project) -> Vec<PathBuf> {
    let mut files = files_in(&project.variable("CUDA_BUILD_CACHE").join("entries"));
    files.retain(|file| file.metadata().unwrap().len() > 0);
    files
}

fn edit_json(path: &Path, edit: impl FnOnce(&mut Value)) {
    let mut json = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    edit(&mut json);
    fs::write(path, json.to_string()).unwrap();
}
